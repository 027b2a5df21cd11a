"""Turns a file or a DataFrame into named columns, and their cells into numbers or times.

`sources.read` gives a `table.Table`; `numbers` and `stamps` convert its columns.
"""
