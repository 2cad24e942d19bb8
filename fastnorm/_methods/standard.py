"""The mean and the standard deviation."""

from .._core.options import flag, non_negative
from .._core.parameters import FitSpec
from .base import Method


class Standard(Method):
    def __init__(
        self,
        *,
        ddof: float = 0,
        epsilon: float = 0.0,
        center: bool = True,
        scale: bool = True,
        clip: bool | float = False,
    ) -> None:
        self.output = self.clipped_to_number(clip)
        center, scale = flag(center, "center"), flag(scale, "scale")
        ddof = non_negative(ddof, "ddof") * scale  # without a scale, no count is too small
        epsilon = non_negative(epsilon, "epsilon")
        self.kernel_spec = FitSpec(ddof=ddof, epsilon=epsilon, center=center, scale=scale)
