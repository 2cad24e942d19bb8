"""The median and the range between two quantiles."""

from collections.abc import Sequence

import numpy as np

from .._core.options import flag, percent_range
from .._engine.method import Method
from .._engine.training import Training
from .._scaling.parameters import FitSpec, Parameters


class Robust(Method):
    def __init__(
        self,
        *,
        quantile_range: Sequence[float] = (25, 75),
        unit_variance: bool = False,
        center: bool = True,
        scale: bool = True,
        clip: bool | float = False,
    ) -> None:
        self.output = self.clipped_to_number(clip)
        self.spec = FitSpec(center=flag(center, "center"), scale=flag(scale, "scale"))
        low, high = percent_range(quantile_range, "quantile_range")
        self.percents = low, 50, high
        self.unit = _normal_range(low, high) if flag(unit_variance, "unit_variance") else 1.0

    def fit(self, data: Training) -> Parameters:
        quantiles = data.quantiles(self.percents)
        center, remainder = quantiles.below[1], quantiles.rise[1]
        with np.errstate(over="ignore"):
            width = quantiles.distance(0, 2) / self.unit
        return data.parameters_from(
            quantiles, self.spec, center=center, remainder=remainder, width=width
        )


def _normal_range(low: float, high: float) -> float:
    """Return the distance between these percentiles of the standard normal distribution."""
    from statistics import NormalDist  # It is slow to import.

    if not 0 < low / 100 < high / 100 < 1:
        raise ValueError(
            f"with unit_variance, quantile_range must lie strictly between 0 and 100, got "
            f"{(low, high)}: the normal distribution has no ends"
        )
    return NormalDist().inv_cdf(high / 100) - NormalDist().inv_cdf(low / 100)
