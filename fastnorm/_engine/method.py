"""What a method is."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from .._scaling.parameters import FitSpec, Output, Parameters
from .training import Training


class Method:
    """A way to choose each feature's center and scale. Its options are the keyword-only
    arguments of its constructor, which checks them. It need know nothing of sources or groups."""

    name: ClassVar[str]
    output = Output()
    kernel_spec: FitSpec | None = None  # given one, a single job can fit and transform
    given: dict[str, Any]  # the options as they were passed

    def __new__(cls, **options: Any) -> Self:
        """Note the options here, so that no method's own constructor has to."""
        method = super().__new__(cls)
        method.given = options
        return method

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__.lower()

    @classmethod
    def option_names(cls) -> Collection[str]:
        return getattr(cls.__init__, "__kwdefaults__", None) or ()

    def changed_options(self) -> dict[str, Any]:
        """Those that were passed, and differ from their defaults."""
        defaults = type(self).__init__.__kwdefaults__ or {}
        return {name: own for name, own in self.given.items() if repr(own) != repr(defaults[name])}

    def settings(self) -> list[Any]:
        """Its name and its checked options: equal for two methods that fit alike."""
        return [self.name, *(own for name, own in vars(self).items() if name != "given")]

    def fit(self, data: Training) -> Parameters:
        """Without a `kernel_spec`, override this: ask the data for statistics, and derive the
        parameters from them."""
        if self.kernel_spec is None:
            raise NotImplementedError(f"method {self.name!r} has neither a kernel_spec nor a fit")
        return data.fit_by(self.kernel_spec)

    def clipped_to_number(self, clip: Any) -> Output:
        """The output of a method whose results have no natural ends."""
        output = Output.declared(None, clip)
        if output.clip is True:
            raise ValueError(
                f"clip=True is an option of 'minmax' and 'maxabs'; method {self.name!r} has no "
                "ends to clip to, so give a number, such as clip=10"
            )
        return output
