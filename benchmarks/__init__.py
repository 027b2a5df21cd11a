"""Speed, scale and survival, measured. docs/speed.md has the commands and the results."""
