"""The API, the dashboard and Slack."""
