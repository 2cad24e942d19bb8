"""Frames that are too large to load. Each of their batches is opened as a frame in memory."""
