"""Sees a fit through, from an open source to the scaler and the scaled data."""

from typing import Any

from .._core.events import Event
from .._core.parameters import Parameters
from .._methods.base import KernelMethod, Method
from .._methods.training import FromMoments, FromSource
from .._sources.base import Source
from .._transforms.fused import FusedFit
from .._transforms.outcome import warn_about
from .._transforms.transform import Transform
from .grouped import GroupedScaler
from .scaler import Scaler
from .stats import Stats

# With `out`, parameters that nobody asked for are still kept for an exception to carry, unless
# the features are both many and short: they would then take much memory beside the data.
_MANY_FEATURES, _SHORT_FEATURE_BYTES = 40_000, 2500


def fit_scaler(source: Source, method: Method) -> Any:
    parameters = _parameters(FromSource(source), method)
    warn_about(parameters.events, source.features, source.examples.labels)
    return _scaler(source, method, parameters)


def fit_finished(found: Stats, method: Method) -> Scaler:
    if found._examples == 0:
        raise ValueError("cannot fit on empty statistics: they have no examples")
    parameters = method.fit(FromMoments(found._moments))
    warn_about(parameters.events, found._features)
    return Scaler._of(method.name, found._features, parameters, method.output)


class FitAndWrite:
    """Fits a method and transforms the training data. Its constructor makes every check."""

    transform: Transform | FusedFit | None = None

    def __init__(self, source: Source, method: Method, *, out: Any, dtype: Any) -> None:
        self.method, self.data, self.writer = method, FromSource(source), source.writer(out, dtype)
        self.out = out

    def run(self, with_scaler: bool = False) -> Any:
        """The scaled data, or a pair of that and the scaler. It can be run again, to resume."""
        outcome = self.writer.outcome
        try:
            if self.transform is None:
                self.transform = self._transform(with_scaler)
            result = self.writer.map(self.transform)
            outcome.warn(self.data.labels)
            return (result, self._scaler()) if with_scaler else result
        except BaseException as error:  # Ctrl-C, an I/O error, or a warning made an error
            if outcome.explain(error, resume=self.run):
                vars(error)["scaler"] = self._scaler()
            raise

    def _transform(self, with_scaler: bool) -> Transform | FusedFit:
        method, formula = self.method, self.method.output.formula()
        if isinstance(method, KernelMethod) and self.writer.in_memory and not self.data.labels:
            keep = with_scaler or (self.out is not None and self._parameters_are_small())
            return FusedFit(method.spec, formula, keep=keep)
        table, constant, events = _parameters(self.data, method)
        self.writer.outcome.note(events)
        return Transform(Parameters(table, constant), formula, on_training_data=True)

    def _parameters_are_small(self) -> bool:
        most = max(_MANY_FEATURES, self.out.nbytes // _SHORT_FEATURE_BYTES)
        return bool(self.data.source.features.size <= most)

    def _scaler(self) -> Any:
        parameters = self.transform and self.transform.parameters
        return parameters and _scaler(self.data.source, self.method, parameters)


def _parameters(data: FromSource, method: Method) -> Parameters:
    parameters = method.fit(data)
    if data.labels is None:
        return parameters
    table, constant, events = parameters = parameters.by_group(data.source.features.size)
    if events is not None:  # a group that cannot be fitted gets the numbers of all examples
        group, feature = events[Event.UNFIT].nonzero()
        table[:, group, feature] = table[:, -1, feature]
        constant[group, feature] = constant[-1, feature]
    return parameters


def _scaler(source: Source, method: Method, parameters: Parameters) -> Scaler | GroupedScaler:
    if (labels := source.examples.labels) is None:
        return Scaler._of(method.name, source.features, parameters, method.output)
    grouped = GroupedScaler._of(method.name, source.features, parameters, method.output)
    return grouped._with_groups(labels.groups, labels.by)
