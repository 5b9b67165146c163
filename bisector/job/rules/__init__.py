"""What a job must satisfy beyond the shape of its tables. Each rule yields problems."""
