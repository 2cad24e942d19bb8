"""Arrays that are read and written a piece at a time."""
