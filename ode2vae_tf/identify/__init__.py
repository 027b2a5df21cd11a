"""Finds a small law of motion for a recording, by maximum likelihood through a Kalman filter."""
