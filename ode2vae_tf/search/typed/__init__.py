"""Fits the user's own equations, or the user's own `Field`, with no starting values."""
