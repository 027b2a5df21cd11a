"""ODE2VAE itself: its posterior, its draws and its objective."""
