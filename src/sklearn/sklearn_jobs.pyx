# The jobs behind the drop-ins PowerTransformer, QuantileTransformer and Normalizer.
include "power_fit.pxi"
include "quantile_fit.pxi"
include "curve_jobs.pxi"
include "norm_jobs.pxi"
include "elementary_for_tests.pxi"
