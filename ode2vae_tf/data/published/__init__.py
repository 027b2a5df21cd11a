"""The datasets of Yildiz et al. (2019)."""
