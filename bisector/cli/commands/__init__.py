"""One file for each command. Each has `register(app)` and imports heavy parts only when run."""
