"""The ordered versions of a suspect: git, releases, pins."""
