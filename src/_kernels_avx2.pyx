# setup.py gives each instruction set its own module, built from the same source.
include "kernels.pxi"
