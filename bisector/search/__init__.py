"""Where to look next. Pure, on indices and counts."""
