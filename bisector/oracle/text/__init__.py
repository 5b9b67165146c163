"""Measures of one text that the symptoms share. Each is linear in the length of the text."""
