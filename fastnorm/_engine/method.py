"""The base class of the scaling methods in _methods/."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from .._core.features import Features
from .._core.options import plain_option
from .._groups.known_groups import Groups
from .._scaling.parameters import FitSpec, Output, Parameters
from .fitted import Fitted
from .training import Training


class Method:
    """A way to choose each feature's center and scale, which knows nothing of sources or groups.

    Its options are the keyword-only arguments of its constructor, which checks them.
    """

    name: ClassVar[str]
    output = Output()
    kernel_spec: FitSpec | None = None  # With this, a single job can fit and transform.
    passed: dict[str, Any]  # The options, as the user has passed them.

    def __new__(cls, **options: Any) -> Self:
        """Note the options here, so that no method's own constructor has to."""
        method = super().__new__(cls)
        method.passed = options
        return method

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__.lower()

    @classmethod
    def option_names(cls) -> Collection[str]:
        return getattr(cls.__init__, "__kwdefaults__", None) or ()

    def changed_options(self) -> dict[str, Any]:
        """Return the options that were passed and differ from their defaults, as plain data."""
        if not self.passed:
            return {}
        defaults = type(self).__init__.__kwdefaults__ or {}
        options = {name: plain_option(value) for name, value in self.passed.items()}
        return {name: value for name, value in options.items() if value != defaults[name]}

    def fitted(
        self, features: Features, parameters: Parameters, groups: Groups | None = None
    ) -> Fitted:
        """Return this method's fit, which remembers the options that `output` does not hold."""
        options = self.changed_options()
        if options:
            options = {name: options[name] for name in options if name not in Output._fields}
        return Fitted(self.name, features, parameters, self.output, groups=groups, options=options)

    def settings(self) -> list[Any]:
        """List the name and the checked options, which are equal for methods that fit alike.

        The record of an in-place call keeps a checksum of this, so a change to a method's
        attributes needs a new VERSION in _sources/journal/record.py.
        """
        return [self.name, *(value for name, value in vars(self).items() if name != "passed")]

    def fit(self, data: Training) -> Parameters:
        """Fit by `kernel_spec`. A method without one overrides this, and asks for statistics."""
        if self.kernel_spec is None:
            raise NotImplementedError(f"method {self.name!r} has neither a kernel_spec nor a fit")
        return data.parameters_by_rule(self.kernel_spec)

    def clipped_to_number(self, clip: Any) -> Output:
        """Check `clip` for a method whose results have no natural ends."""
        output = Output.declared(None, clip)
        if output.clip is True:
            raise ValueError(
                f"clip=True is an option of 'minmax' and 'maxabs'; method {self.name!r} has no "
                "ends to clip to, so give a number, such as clip=10"
            )
        return output
