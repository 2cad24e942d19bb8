"""The minimum and the range, or two percentiles in the place of the extremes."""

from collections.abc import Sequence

import numpy as np

from .._core.options import flag, pair, percent_range
from .._engine.method import Method
from .._engine.training import Training
from .._scaling.parameters import FitSpec, Output, Parameters, Rule


class Minmax(Method):
    def __init__(
        self,
        *,
        feature_range: Sequence[float] = (0, 1),
        quantile_range: Sequence[float] = (0, 100),
        clip: bool = False,
    ) -> None:
        self.output = Output.declared(pair(feature_range, "feature_range"), flag(clip, "clip"))
        self.percents = percent_range(quantile_range, "quantile_range")
        if self.percents == (0, 100):
            self.kernel_spec = FitSpec(Rule.MINMAX)

    def fit(self, data: Training) -> Parameters:
        if self.kernel_spec:
            return data.parameters_by_rule(self.kernel_spec)
        quantiles = data.quantiles(self.percents)
        low, high = quantiles.values()  # They are rounded, so that these numbers map to the ends.
        with np.errstate(over="ignore"):
            width = np.maximum(high - low, 0)
        return data.parameters_from(quantiles, FitSpec(Rule.MINMAX), center=low, width=width)
