"""Turns a file or a DataFrame into named columns, and their cells into numbers or times.

`sources.read` gives a `table.Table`; `numbers` and `stamps` convert its columns. Where a function
takes `legacy`, that switches off the rules that release 0.1.0 lacked, for the runs that it stored.
"""
