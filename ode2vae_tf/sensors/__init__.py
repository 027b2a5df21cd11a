"""How a state shows in frames."""
