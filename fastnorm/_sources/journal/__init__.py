"""Lets a run that overwrites a file in place be finished after its process was killed."""
