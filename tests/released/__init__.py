"""What earlier releases promised: their stored runs, names and flags."""
