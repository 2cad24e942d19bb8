"""There is a file or folder for each kind of data. _inputs/kinds.py has the table of them."""
