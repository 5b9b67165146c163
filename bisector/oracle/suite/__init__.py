"""The built-in prompts, each in a form for base models and one for chat."""
