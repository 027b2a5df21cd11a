"""The comparison of D'Cruz (2017): which runs it takes, their timing and their table."""
