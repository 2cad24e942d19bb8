"""The compiled modules of src/scaling/, once for each instruction set."""
