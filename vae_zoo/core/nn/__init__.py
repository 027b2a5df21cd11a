"""Layers, likelihoods and the scaling of values."""
