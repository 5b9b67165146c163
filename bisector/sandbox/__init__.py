"""Where a command runs: a local process group, or a Docker container."""
