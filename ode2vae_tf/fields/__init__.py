"""Acceleration fields, and the latent path that follows one."""
