"""Finds out what kind of data an argument is, checks it, and converts it to an array."""
