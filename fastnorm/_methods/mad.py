"""The median and the median absolute deviation."""

import numpy as np

from .._core.options import flag
from .._engine.method import Method
from .._engine.training import Training
from .._scaling.parameters import FitSpec, Parameters

NORMAL_MAD = 0.6744897501960817  # that of the standard normal distribution: 1 / 1.4826...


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
        found = data.quantiles([50])
        [center], [remainder] = found.below, found.rise
        [mad] = data.quantiles([50], centers=np.column_stack([center, remainder])).values()
        with np.errstate(over="ignore"):
            width = mad / self.unit
        return data.settled(found, self.spec, center=center, remainder=remainder, width=width)
