"""Variational autoencoders. `vae_zoo.core` holds the machinery that every model shares."""
