# The jobs that number group labels, and that measure and transform each group on its own.
include "numbering.pxi"
include "interleaved_groups.pxi"
include "consecutive_groups.pxi"
