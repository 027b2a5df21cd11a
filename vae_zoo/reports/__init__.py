"""What a job prints and draws."""
