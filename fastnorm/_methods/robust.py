"""The median and the range between two quantiles."""

from collections.abc import Sequence

import numpy as np

from .._core.events import Event
from .._core.options import flag, pair
from .._core.parameters import FitSpec, Parameters, Rule
from .._core.types import Flags
from .._kernels.quantiles import Quantiles, settled
from .base import Method
from .training import Training

# A range may be only rounding noise, as in the steps of a float clock. Dividing by it makes any
# value that really differs enormous. Noise is small beside the median, even after a few steps in
# float32, or else small outright.
SMALL_SHARE, SMALL = 2.0**-15, 1e-9
# A range that small may still be real. It counts as noise if it lies in the last digits of the
# median, or if the feature's extremes are more than MAX_REACH ranges apart.
LAST_DIGITS, MAX_REACH = 1e-12, 1e6
MAX_NOISE = 0.1  # below the quartile range of whole numbers, which are exact


class Robust(Method):
    def __init__(
        self,
        *,
        quantile_range: Sequence[float] = (25, 75),
        center: bool = True,
        scale: bool = True,
        clip: bool | float = False,
    ) -> None:
        self.output = self.clipped_to_number(clip)
        self.spec = FitSpec(center=flag(center, "center"), scale=flag(scale, "scale"))
        low, high = pair(quantile_range, "quantile_range")
        if not 0 <= low < high <= 100:
            raise ValueError(f"quantile_range must have 0 <= low < high <= 100, got {(low, high)}")
        self.percents = low, 50, high

    def fit(self, data: Training) -> Parameters:
        found = data.quantiles(self.percents)
        fitted = median_and_range(found, self.spec)
        is_suspect = np.count_nonzero(fitted.scale < MAX_NOISE)
        if is_suspect and (noise := _is_noise(fitted, found, data)).any():
            fitted = fitted._replace(events=(events := fitted.event_table()))
            events[Event.NOISE] = noise
        return fitted


def median_and_range(found: Quantiles, spec: FitSpec) -> Parameters:
    """From three quantiles, of which the median is the second."""
    width = found.distance(0, 2)
    return settled(found, spec, center=found.below[1], remainder=found.rise[1], width=width)


def _is_noise(fitted: Parameters, found: Quantiles, data: Training) -> Flags:
    """Only features that may or may not be noise cost another pass."""
    size, scale = abs(found.below[1] + found.rise[1]), fitted.scale
    suspect = ~fitted.constant & (scale < np.clip(SMALL_SHARE * size, SMALL, MAX_NOISE))
    noise: Flags = scale < np.minimum(LAST_DIGITS * size, SMALL)
    if (suspect & ~noise).any():
        noise |= suspect & (data.fit_by(FitSpec(Rule.MINMAX)).scale.ravel() / MAX_REACH > scale)
    return noise
