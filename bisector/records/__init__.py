"""The types that all parts share."""
