"""Serves a compiled model over the OpenAI chat protocol."""

VERSION = "1.3.0"
