"""A trained model in use: forecasts, and the graphs that the SavedModel holds."""
