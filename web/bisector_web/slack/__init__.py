"""`/bisect` in Slack."""
