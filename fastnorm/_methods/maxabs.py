"""Zero and the largest magnitude."""

from .._core.options import flag
from .._core.parameters import FitSpec, Output, Rule
from .base import KernelMethod


class Maxabs(KernelMethod):
    spec = FitSpec(Rule.MAXABS)

    def __init__(self, *, clip: bool = False) -> None:
        self.output = Output(clip=flag(clip, "clip"))
