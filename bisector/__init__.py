"""Find the change that made a model's output go bad."""
