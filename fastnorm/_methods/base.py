"""What a method is."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar

from .._core.parameters import FitSpec, Output, Parameters
from .training import Training


class Method(ABC):
    """A way to choose each feature's center and scale. Its options are the keyword-only
    arguments of its constructor, which checks them. It need know nothing of sources or groups."""

    name: ClassVar[str]
    output = Output()

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__.lower()

    @classmethod
    def option_names(cls) -> Collection[str]:
        return cls.__init__.__kwdefaults__ or ()

    @abstractmethod
    def fit(self, data: Training) -> Parameters:
        """Ask the data for statistics, and derive the parameters from them."""

    def clipped_to_number(self, clip: Any) -> Output:
        """The output of a method whose results have no natural ends."""
        output = Output.declared(None, clip)
        if output.clip is True:
            raise ValueError(
                f"clip=True is an option of 'minmax' and 'maxabs'; method {self.name!r} has no "
                "ends to clip to, so give a number, such as clip=10"
            )
        return output


class KernelMethod(Method):
    """One whose `Rule` the kernels know, so that one job can both fit and transform."""

    spec: FitSpec

    def fit(self, data: Training) -> Parameters:
        return data.fit_by(self.spec)
