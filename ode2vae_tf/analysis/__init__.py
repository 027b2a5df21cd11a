"""Sets a model's latent paths against the true states of simulated data. Training never does."""
