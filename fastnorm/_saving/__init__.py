"""How scalers and statistics are saved. file_format.py has the keys and the rules for them."""
