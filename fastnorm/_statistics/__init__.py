"""Reductions: what to make of a piece, and how to merge. They know nothing of sources."""
