"""How good a model is, and what to compare it with."""
