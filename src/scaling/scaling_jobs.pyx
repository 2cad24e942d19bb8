# The jobs that take moments, fit parameters and transform dense arrays.
from ..runtime.numpy_api cimport _import_array

_import_array()

include "fit_jobs.pxi"
include "transform_job.pxi"
include "table_jobs.pxi"
