"""The seven models, each a posterior and a prior around one encoder and one decoder."""
