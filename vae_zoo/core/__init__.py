"""Options, networks, training, run directories and export. Knows no model."""
