# The jobs behind the drop-ins PowerTransformer, QuantileTransformer and Normalizer. Each takes a
# two-dimensional array of floats, with an example in each row.
from ..runtime cimport elementary

include "float_matrix.pxi"
include "column_job.pxi"
include "power_fit.pxi"
include "quantile_fit.pxi"
include "curve_jobs.pxi"
include "norm_job.pxi"


def elementary_functions(double x):
    """Return the value of each function in elementary.pxd, for tests."""
    return {
        "exp": elementary.exp_of(x),
        "expm1": elementary.expm1_of(x),
        "log": elementary.natural_log(x),
        "log1p": elementary.log1p_of(x),
        "normal_cdf": elementary.normal_cdf(x),
        "normal_quantile": elementary.normal_quantile(x),
    }
