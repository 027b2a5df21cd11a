"""What a job prints, and the files that a forecast is written to."""
