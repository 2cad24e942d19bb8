"""Saved state: its format, the files that hold it, and the names in old pickles."""
