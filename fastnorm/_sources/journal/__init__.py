"""Lets an in-place call on a file be finished after a kill. Start reading in journal.py."""
