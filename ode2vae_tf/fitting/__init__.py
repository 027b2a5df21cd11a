"""Fits a law to all the rows at once."""
