"""Tells a range between quantiles that is only rounding noise."""

import numpy as np

from .._core.events import Event
from .._core.parameters import FitSpec, Parameters, Rule
from .._core.types import Array
from .training import Training

# A range may be only rounding noise, as in the steps of a float clock. Dividing by it makes any
# value that really differs enormous. Noise is small beside the center, even after a few steps in
# float32, or else small outright.
SMALL_SHARE, SMALL = 2.0**-15, 1e-9
# A range that small may still be real. It counts as noise if it lies in the last digits of the
# median, or if the feature's extremes are more than MAX_REACH ranges apart.
LAST_DIGITS, MAX_REACH = 1e-12, 1e6
MAX_NOISE = 0.1  # below the quartile range of whole numbers, which are exact


def with_noise_noted(fitted: Parameters, center: Array, data: Training) -> Parameters:
    """Only features that may or may not be noise cost another pass."""
    size, scale = abs(center), fitted.scale
    if not np.count_nonzero(scale < MAX_NOISE):
        return fitted
    suspect = ~fitted.constant & (scale < np.clip(SMALL_SHARE * size, SMALL, MAX_NOISE))
    noise = scale < np.minimum(LAST_DIGITS * size, SMALL)
    if (suspect & ~noise).any():
        noise |= suspect & (data.fit_by(FitSpec(Rule.MINMAX)).scale.ravel() / MAX_REACH > scale)
    if noise.any():
        fitted = fitted._replace(events=(events := fitted.event_table()))
        events[Event.NOISE] = noise
    return fitted
