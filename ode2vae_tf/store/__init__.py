"""What a run directory holds, and how a model comes back from it."""
