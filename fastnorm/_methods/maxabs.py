"""Zero and the largest magnitude."""

from .._core.options import flag
from .._engine.method import Method
from .._scaling.parameters import FitSpec, Output, Rule


class Maxabs(Method):
    kernel_spec = FitSpec(Rule.MAXABS)

    def __init__(self, *, clip: bool = False) -> None:
        self.output = Output(clip=flag(clip, "clip"))
