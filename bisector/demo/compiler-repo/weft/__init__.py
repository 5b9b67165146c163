"""Compiles a Llama-style model to NumPy."""

VERSION = "0.9.0"
