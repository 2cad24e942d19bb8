"""One `Source` for each kind of data. opening.py chooses among them."""
