"""A result as HTML, Markdown, JSON and terminal text."""
