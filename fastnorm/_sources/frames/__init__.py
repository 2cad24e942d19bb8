"""Data frames and series: each column is one feature."""
