"""Worktrees, steps and the build cache."""
