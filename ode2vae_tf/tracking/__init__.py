"""Finds the objects of a clip, follows them, and names the coordinates in which they move.

`tracks` and `coordinates` need only NumPy. The other modules need OpenCV, from the extra "video".
"""
