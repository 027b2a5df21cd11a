"""A trained model in use, and the graphs that the SavedModel holds."""
