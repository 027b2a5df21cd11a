"""Encoders from frames to latents, and decoders from latents to frames."""
