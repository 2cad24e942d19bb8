# The jobs that find exact quantiles, and the moments of winsorized values.
include "selection_jobs.pxi"
include "bracket_job.pxi"
include "histogram_job.pxi"
include "winsorized_jobs.pxi"
