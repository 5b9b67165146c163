"""Whether replies are worse, or merely different. Pure."""
