"""Applies parameters to pieces, and records what came of it. Nothing here knows of sources."""
