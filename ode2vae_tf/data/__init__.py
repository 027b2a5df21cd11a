"""Sequences: simulating, reading, describing and batching them. NumPy only."""
