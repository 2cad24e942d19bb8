"""A frame with `axis=1`: each row is scaled on its own, across the chosen columns."""

from functools import partial
from typing import Any

import numpy as np

from ..._core.events import Event
from ..._core.features import Axis, Features
from ..._core.outcome import Outcome
from ..._core.types import ALL, Axes, Positions, is_wide_integer
from ..._scaling.transform import PieceTransform
from ..source import ReadOptions, Writer
from .frame import ColumnSet, ScaledColumns
from .frame_source import FrameSource, check_frame_result


class RowWiseSource(FrameSource):
    """All columns form one set, since every row needs them all."""

    def __init__(self, X: Any, options: ReadOptions) -> None:
        if options.by is not None or options.weights is not None:
            raise ValueError(
                "with axis=1 a frame takes neither by= nor weights=: to group or weight its "
                "columns, pass X.to_numpy() with a label or a weight for each"
            )
        super().__init__(X, options)
        self.separate_sets = self.column_sets
        columns = self.frame.positions_of(self.names or ())
        read = partial(self.frame.read_together, columns, self.separate_sets)
        self.column_sets = [ColumnSet(columns, self.dtype, read)]

    def features_along(self, axis: Axis) -> tuple[Features, Axes]:
        return Features.of(self.shape, axis)

    @property
    def wide_integers(self) -> bool:
        return any(is_wide_integer(column_set.dtype) for column_set in self.separate_sets)

    def positions(self, column_set: ColumnSet) -> Positions:
        return ALL

    def writer(self, out: Any, dtype: Any) -> Writer:
        return RowWiseWriter(self, out, dtype)


class RowWiseWriter(Writer):
    in_memory = True

    def __init__(self, source: RowWiseSource, out: Any, dtype: Any) -> None:
        self.source, self.outcome = source, Outcome(source.features)
        self.columns_by_type: dict[tuple[np.dtype[Any], str], list[int]] = {}
        for columns, data_type, _, storage in source.separate_sets:
            result_type = check_frame_result(out, data_type, dtype)
            self.columns_by_type.setdefault((result_type, storage), []).extend(columns)

    def map(self, transform: PieceTransform) -> Any:
        source, by_type = self.source, self.columns_by_type
        [all_columns] = source.column_sets
        widest = np.result_type(*(dtype for dtype, _ in by_type))
        scaled = np.empty(source.shape[::-1], widest)
        [(_, events)] = source.map_pieces(transform.apply, [scaled.T], label="transform")
        self.outcome.note(events)
        if self.outcome.events is not None and source.mask is not None:
            # A row that `where` leaves out as a whole comes back unchanged, and needs no fit.
            self.outcome.events[Event.NOT_FITTED, source.mask.left_out.all(axis=0)] = False
        if len(by_type) == 1:
            [(_, storage)] = by_type
            return source.frame.with_results([ScaledColumns(all_columns.columns, scaled, storage)])
        results = []
        for (dtype, storage), columns in by_type.items():
            values = scaled[source.places_of(columns)].astype(dtype, copy=False)
            results.append(ScaledColumns(columns, values, storage))
        return source.frame.with_results(results)
