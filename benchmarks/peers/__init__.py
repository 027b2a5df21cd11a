"""The same training steps in PyTorch. They run in an environment without TensorFlow."""
