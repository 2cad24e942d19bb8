# What the Python layer needs from the system, and cannot get in Python.
include "cpu.pxi"
include "signals.pxi"
include "dlpack.pxi"
