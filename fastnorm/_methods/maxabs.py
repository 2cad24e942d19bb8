"""Zero and the largest magnitude."""

from .._core.options import flag
from .._core.parameters import FitSpec, Output, Rule
from .base import Method


class Maxabs(Method):
    kernel_spec = FitSpec(Rule.MAXABS)

    def __init__(self, *, clip: bool = False) -> None:
        self.output = Output(clip=flag(clip, "clip"))
