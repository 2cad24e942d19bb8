"""Data frames and series in memory. frame.py says how to add another library."""
