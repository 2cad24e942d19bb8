"""The minimum and the range."""

from collections.abc import Sequence

from .._core.options import flag, pair
from .._core.parameters import FitSpec, Output, Rule
from .base import Method


class Minmax(Method):
    kernel_spec = FitSpec(Rule.MINMAX)

    def __init__(self, *, feature_range: Sequence[float] = (0, 1), clip: bool = False) -> None:
        self.output = Output.declared(pair(feature_range, "feature_range"), flag(clip, "clip"))
