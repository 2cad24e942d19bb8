"""The mean and the standard deviation, of all values or of winsorized ones."""

from collections.abc import Sequence

import numpy as np

from .._core.options import flag, non_negative, percent_range
from .._engine.method import Method
from .._engine.training import Training
from .._scaling.parameters import FitSpec, Parameters


class Standard(Method):
    def __init__(
        self,
        *,
        ddof: float = 0,
        epsilon: float = 0.0,
        winsorize: Sequence[float] | None = None,
        center: bool = True,
        scale: bool = True,
        clip: bool | float = False,
    ) -> None:
        self.output = self.clipped_to_number(clip)
        center, scale = flag(center, "center"), flag(scale, "scale")
        ddof = non_negative(ddof, "ddof")
        ddof = ddof if scale else 0.0  # Without a scale, no count is too small.
        epsilon = non_negative(epsilon, "epsilon")
        self.spec = FitSpec(ddof=ddof, epsilon=epsilon, center=center, scale=scale)
        self.percents = None if winsorize is None else percent_range(winsorize, "winsorize")
        self.kernel_spec = None if self.percents else self.spec

    def fit(self, data: Training) -> Parameters:
        if self.percents is None:
            return data.parameters_by_rule(self.spec)
        quantiles = data.quantiles([*self.percents, 50])
        low, high, median = quantiles.values()
        # A feature without valid values has no bounds.
        bounds = np.where(np.isnan(low), [[-np.inf], [np.inf]], [low, np.maximum(low, high)])
        moments = data.winsorized_moments(bounds, quantiles, np.nan_to_num(median))
        return data.widened_to_range(moments.fit(self.spec), self.spec).with_bounds(bounds)
