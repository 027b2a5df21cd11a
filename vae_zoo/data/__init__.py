"""Examples, the named datasets and users' files, in NumPy."""
