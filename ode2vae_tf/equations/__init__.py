"""Laws as formulas: declared once, then evaluated, differentiated, printed and stored."""
