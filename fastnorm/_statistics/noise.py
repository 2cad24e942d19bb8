"""Tells when a range between quantiles is only rounding noise, as in the steps of a float clock.
Dividing by it makes any value that really differs enormous."""

from collections.abc import Callable

import numpy as np

from .._core.events import Event, events_of
from .._core.options import FitSpec, Method
from .._core.types import Fitted

# Noise is small beside the median, even after a few steps in float32, or else small outright.
SMALL_SHARE, SMALL = 2.0**-15, 1e-9
# So are some real spreads. It is noise if it is within the last digits of float64 too, or if the
# extremes are so many scales apart.
LAST_DIGITS, MAX_REACH = 1e-12, 1e6
MAX_NOISE = 0.1  # below the quartile range of whole numbers, which are exact


def fit_noting_noise(
    fit_quantiles: Callable[[FitSpec], Fitted],
    fit_moments: Callable[[FitSpec], Fitted],
    spec: FitSpec,
) -> Fitted:
    """The numbers are those of `fit_quantiles`. Only suspect features cost another pass."""
    if not spec.scale:
        return fit_quantiles(spec)
    fitted = fit_quantiles(spec if spec.center else spec._replace(center=True))
    size, scale = abs(fitted.center), fitted.scale
    suspect = ~fitted.constant & (scale < np.clip(SMALL_SHARE * size, SMALL, MAX_NOISE))
    if suspect.any():
        noise = scale < np.minimum(LAST_DIGITS * size, SMALL)
        if (suspect & ~noise).any():
            noise |= suspect & (fit_moments(FitSpec(Method.MINMAX)).scale / MAX_REACH > scale)
        if noise.any():
            fitted = fitted._replace(events=(events := events_of(fitted)))
            events[Event.NOISE] = noise
    if not spec.center:
        fitted.parameters[:2] = 0
    return fitted
