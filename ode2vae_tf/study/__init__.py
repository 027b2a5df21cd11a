"""The experiments of docs/results.md: which runs they are, and their tables."""
