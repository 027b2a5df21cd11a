"""Everything that exists only for cagatayyildiz/ODE2VAE: its flags, loss and checkpoints."""
