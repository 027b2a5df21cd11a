"""How good a forecast is, and what to compare it with."""
