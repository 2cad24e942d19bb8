"""Saved state: its format, and the files that hold it."""
