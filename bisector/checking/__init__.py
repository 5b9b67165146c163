"""Looking at a model without a search: `check`, `compare` and `reproduce`."""
