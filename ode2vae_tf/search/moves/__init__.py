"""A move takes a fit, and yields larger or smaller laws for the fitter to start from."""
