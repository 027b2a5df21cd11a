"""The training loop, its optimisers, its checkpoints and its devices."""
