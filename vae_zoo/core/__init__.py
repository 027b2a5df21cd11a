"""What both packages use. It knows no model."""
