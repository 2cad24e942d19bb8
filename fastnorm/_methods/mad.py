"""The median and the median absolute deviation."""

import numpy as np

from .._core.options import flag
from .._engine.method import Method
from .._engine.training import Training
from .._scaling.parameters import FitSpec, Parameters

NORMAL_MAD = 0.6744897501960817  # This is the MAD of the standard normal distribution.


class Mad(Method):
    def __init__(
        self,
        *,
        unit_variance: bool = True,
        center: bool = True,
        scale: bool = True,
        clip: bool | float = False,
    ) -> None:
        self.output = self.clipped_to_number(clip)
        self.spec = FitSpec(center=flag(center, "center"), scale=flag(scale, "scale"))
        self.unit = NORMAL_MAD if flag(unit_variance, "unit_variance") else 1.0

    def fit(self, data: Training) -> Parameters:
        quantiles = data.quantiles([50])
        [center], [remainder] = quantiles.below, quantiles.rise
        [mad] = data.quantiles([50], centers=np.column_stack([center, remainder])).values()
        with np.errstate(over="ignore"):
            width = mad / self.unit
        return data.parameters_from(
            quantiles, self.spec, center=center, remainder=remainder, width=width
        )
