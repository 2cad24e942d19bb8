"""Saves scalers and statistics. file_format.py has the keys and the rules for them."""
