"""Identifies a driven machine: the law whose free runs come closest to the measured values."""
