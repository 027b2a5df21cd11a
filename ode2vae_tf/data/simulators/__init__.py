"""The simulated datasets of Koyuncu (2021)."""
