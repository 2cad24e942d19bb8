"""Holds the result of a fit, and applies it to later data. Each public scaler wraps one."""

from collections.abc import Callable, Collection
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from .._core.features import Axis, Features
from .._core.options import check_unseen
from .._core.outcome import Call
from .._groups.grouped_transform import GroupedTransform
from .._groups.key_names import by_for_later_data
from .._groups.known_groups import Groups
from .._groups.labels import LazyLabels
from .._groups.saved_labels import GROUP_KEYS, groups_state, read_groups
from .._inputs.checks import AtLeastFloat32
from .._kernels.scaling.scaling_jobs import Transformer
from .._kernels.threads import get_num_threads
from .._saving.file_format import (
    SCALER_KEYS,
    header,
    read_header,
    read_options,
    read_scaler,
    scaler_state,
)
from .._saving.state import State
from .._scaling.parameters import Formula, Output, Parameters, rounding_events
from .._scaling.transform import Transform
from .._sources.opening import open_source
from .._sources.source import ReadOptions, Source

SCALER_FORMAT, GROUPED_FORMAT = "fastnorm.scaler", "fastnorm.grouped"


class Fitted:
    """A method's parameters, and the features and any groups that they belong to.

    By groups, the parameters have one group more, for all examples together.
    """

    row_index: Any = None  # A pandas index that has been found to hold the features' names.

    def __init__(
        self,
        method: str,
        features: Features,
        parameters: Parameters,
        output: Output,
        *,
        groups: Groups | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method, self.features, self.parameters = method, features, parameters
        self.output, self.groups = output, groups
        self.options = options or {}  # Those of the fit. They are only shown.
        # This is the short cut of `transform_array`.
        table = parameters.table if groups is None else parameters.flat_table()
        self.transformer = Transformer(features, table, output, get_num_threads, groups)

    @classmethod
    def from_state(cls, state: State, methods: Collection[str], *, grouped: bool) -> "Fitted":
        """Check and read the saved state of a scaler of one of these methods."""
        kind, keys = (GROUPED_FORMAT, GROUP_KEYS) if grouped else (SCALER_FORMAT, ())
        features = read_header(state, kind, [*SCALER_KEYS, *keys])
        groups = read_groups(state) if grouped else None
        size = features.size * (1 if groups is None else len(groups.labels) + 1)
        method, parameters, output = read_scaler(state, size, methods)
        parameters = parameters.by_group(features.size) if grouped else parameters
        return cls(method, features, parameters, output, groups=groups, options=read_options(state))

    def state(self) -> State:
        """Return the state to save, with arrays in the place of long lists."""
        numbers = scaler_state(self.method, self.parameters, self.output, self.options)
        if self.groups is None:
            return header(SCALER_FORMAT, self.features) | numbers
        groups = groups_state(self.groups.labels, self.groups.by)
        return header(GROUPED_FORMAT, self.features) | numbers | groups

    def _like(self, features: Features, parameters: Parameters, groups: Groups | None) -> "Fitted":
        method, output = self.method, self.output
        return Fitted(method, features, parameters, output, groups=groups, options=self.options)

    def select(self, chosen: Any) -> "Fitted":
        positions = self.features.positions(chosen)
        features, parameters = self.features.subset(positions), self.parameters.take(positions)
        return self._like(features, parameters, self.groups)

    def with_axis(self, axis: Axis) -> "Fitted":
        _, shape, names, dims, units = self.features
        if axis is None and self.features.size == 1:
            shape = ()
        features = Features.declared(axis, shape, names)
        features = features._replace(dims=dims if shape else None, units=units)
        return self._like(features, self.parameters, None)

    def of_group(self, place: int) -> "Fitted":
        table, constant, _ = self.parameters
        parameters = Parameters(table[:, place].copy(), constant[place].copy())
        return self._like(self.features, parameters, None)

    @cached_property
    def name_set(self) -> frozenset[str]:
        return frozenset(self.features.names or ())

    @cached_property
    def label_in(self) -> Callable[[dict[Any, Any]], Any]:
        """Return the function that takes a group's label from a dict, by the fitted names."""
        assert self.groups is not None and self.groups.by is not None
        return itemgetter(*self.groups.by)

    @cached_property
    def plain_unseen(self) -> tuple[str, ...]:
        """List the values of `unseen` under which each known group has only its own parameters."""
        return ("error",) if np.isnan(self.parameters.scale).any() else ("error", "pooled")

    def write(
        self,
        X: Any,
        scaler: object,
        *,
        dtype: Any,
        inverse: bool = False,
        by: Any = None,
        unseen: str = "error",
        **options: Any,
    ) -> Any:
        """Transform X, or invert it. An exception that leaves `out` changed gets the `scaler`."""
        if self.groups is not None:
            options.update(by=by_for_later_data(self.groups, X, by), further_axes=True)
        check_unseen(unseen)
        source, out = open_source(X, ReadOptions(fitted=self.features, **options)), options["out"]
        if inverse:  # Scores have no units, whatever attributes they have kept.
            writer = source.writer(out, AtLeastFloat32 if out is None and dtype is None else dtype)
        else:
            self.features.check_units(source.units)
            writer = source.writer(out, dtype)
            if source.wide_integers is not False:
                parameters = self.parameters.take(source.among_fitted)
                writer.outcome.note(rounding_events(source.wide_integers, parameters))

        formula = self.output.formula(inverse)
        if self.groups is None:
            transform = Transform(self.parameters.take(source.among_fitted), formula)
        else:
            transform = self._grouped_transform(source, formula, unseen, writes_out=out is not None)
        if out is None:
            return writer.write(transform, scaler)
        # A process that has lost its scaler finds it in the record of the in-place call.
        function = "fastnorm.load({record})." + ("inverse_transform" if inverse else "transform")
        keywords = {"unseen": unseen} if unseen == "pooled" else {}
        call = Call(function, keywords, transform, lambda _: self.state())
        return writer.write(transform, scaler, call)

    def _grouped_transform(
        self, source: Source, formula: Formula, unseen: str, *, writes_out: bool
    ) -> Transform:
        table, constant, _ = self.parameters
        if unseen not in self.plain_unseen:
            table = np.where(np.isnan(self.parameters.scale), table[:, -1:], table)
        transform = GroupedTransform(
            Parameters(table, constant),
            formula,
            groups=self.groups,
            pools_unseen=unseen == "pooled",
        )
        labels = source.examples.labels
        present = None if labels is None else labels.groups
        if writes_out and isinstance(labels, LazyLabels):
            present = labels.all_groups()  # An unseen one must not stop the writing halfway.
        if present is None:
            return transform.take(source.among_fitted)
        return transform.for_groups(present, source.among_fitted)


ScalerFactory: TypeAlias = Callable[[Fitted], Any]  # It wraps a fit in its public class.
