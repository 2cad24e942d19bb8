# The jobs of the main work: they take moments, fit parameters and transform dense arrays.
include "fit_jobs.pxi"
include "transform_job.pxi"
include "table_jobs.pxi"
include "moment_tables.pxi"
