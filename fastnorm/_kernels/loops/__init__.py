"""The hot loops; compiled once for each instruction set."""
