"""What an argument is, and every check of it."""
