"""The steps of a call that fits: check, fit, write the scaled data if it is wanted, and warn."""

from typing import Any

from .._core.options import check_ddof
from .._core.outcome import Call, Outcome, warn_about
from .._groups.grouped_transform import GroupedTransform
from .._scaling.parameters import Parameters, rounding_events
from .._scaling.transform import FusedFit, Transform
from .._sources.source import Source
from .fitted import Fitted, ScalerFactory
from .method import Method
from .short_cuts import worth_keeping
from .training import Training

_FUNCTIONS = {"standard": "standardize", "minmax": "minmax_scale"}  # These return no scaler.


def fit_only(data: Training, method: Method) -> Fitted:
    """Fit a method, and warn of any features that need it."""
    parameters = data.by_group(method.fit(data))
    outcome = Outcome(data.features)
    outcome.note(parameters.events)
    outcome.note(rounding_events(data.wide_integers, parameters))
    warn_about(outcome.events, data.features, data.groups)
    return _fitted(method, data, parameters)


class FitAndWrite:
    """A call that fits a method to a source and scales it. Its constructor makes every check."""

    # This is a `Transform` once the fit is done, or from the start a `FusedFit`.
    transform: Any = None

    def __init__(
        self,
        source: Source,
        method: Method,
        *,
        dtype: Any,
        wrap: ScalerFactory,
        with_scaler: bool = False,
    ) -> None:
        self.method, self.wrap, self.with_scaler = method, wrap, with_scaler
        self.data, spec = Training(source), method.kernel_spec
        out = source.options.out
        if spec:
            check_ddof(spec.ddof, source.weight_sum.has_shares)
        self.writer = source.writer(out, dtype)
        may_overwrite_file = out is not None and not self.writer.in_memory
        self.call = _describe(method, self.data, with_scaler) if may_overwrite_file else None
        if spec and self.writer.in_memory and not source.is_grouped:
            may_round = self.data.wide_integers is not False
            keep = with_scaler or may_round or worth_keeping(source.features, out)
            self.transform = FusedFit(spec, method.output.formula(), keep)

    def run(self) -> Any:
        """Return the scaled data, or that and the scaler. After an exception, it can be resumed."""
        data, writer, outcome = self.data, self.writer, self.writer.outcome
        try:
            with writer.claimed(self.call) as recorded:
                if recorded is not None:  # An earlier call was killed, and this one finishes it.
                    is_grouped = data.source.is_grouped
                    fitted = Fitted.from_state(recorded, [self.method.name], grouped=is_grouped)
                    data.groups = fitted.groups
                    self._set_transform(fitted.parameters)
                elif self.transform is None:
                    table, constant, events = data.by_group(self.method.fit(data))
                    outcome.note(events)
                    self._set_transform(Parameters(table, constant))
                result = writer.map(self.transform)
            if data.wide_integers is not False:
                outcome.note(rounding_events(data.wide_integers, self.transform.parameters))
            warn_about(outcome.events, data.features, data.groups)
            if self.with_scaler:
                return result, self.wrap(_fitted(self.method, data, self.transform.parameters))
            return result
        except BaseException as error:  # It may be Ctrl-C, or a warning that was made an error.
            is_fitted = outcome.written or isinstance(self.transform, Transform)
            has_scaler = is_fitted and self.transform.parameters is not None
            scaler = (
                self.wrap(_fitted(self.method, data, self.transform.parameters))
                if has_scaler
                else None
            )
            self.with_scaler = False  # The error has the scaler, so `resume` gives only the data.
            outcome.explain(error, scaler, resume=self.run)
            raise

    def _set_transform(self, parameters: Parameters) -> None:
        kind = Transform if self.data.groups is None else GroupedTransform
        formula = self.method.output.formula()
        self.transform = kind(parameters, formula, on_training_data=True, groups=self.data.groups)


def _fitted(method: Method, data: Training, parameters: Parameters) -> Fitted:
    return method.fitted(data.features, parameters, data.groups)


def _describe(method: Method, data: Training, with_scaler: bool) -> Call:
    """Describe the call for the record that it keeps while it overwrites a file."""
    function = "fit_and_transform" if with_scaler else _FUNCTIONS[method.name]
    options = method.changed_options()
    if with_scaler and method.name != "standard":
        options = {"method": method.name} | options
    if data.features.axis != 0:
        options["axis"] = data.features.axis

    def scaler_state(transform: Transform) -> dict[str, Any]:
        return _fitted(method, data, transform.parameters).state()

    return Call(f"fastnorm.{function}", options, method.settings(), scaler_state)
