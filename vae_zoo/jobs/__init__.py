"""Whole jobs, from options to a trained and assessed run. The binaries are thin wrappers."""
