"""The same training steps in PyTorch and in JAX. They run in an environment without TensorFlow."""
