"""The job file: models, loading, recipes."""
