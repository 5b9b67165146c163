"""The five phases, and `decide`. Pure."""
