"""Doing one action, and the local loop."""
