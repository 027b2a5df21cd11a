"""From a context to a Gaussian over the state."""
