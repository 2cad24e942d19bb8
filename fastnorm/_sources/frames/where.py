"""Matches `where=` with the rows and columns of a frame."""

from typing import Any

import numpy as np

from ..._core.pieces import Values
from ..._core.text import Names, listed
from ..._core.types import ALL, Array, Positions
from ..._inputs.alignment import in_row_order
from ..._inputs.arrays import as_array
from ..._inputs.kinds import FRAMES, Kind, is_polars_expression, kind_of
from ..._inputs.weights import mask_from
from .frame import Frame, open_frame


class FrameMask:
    """The entries that `where` leaves out, of the columns with these names."""

    left_out: Array  # It has a row for each of the names, or a single one that holds for all.
    nulls: Array | None = None  # Those of `where`, in the same shape.

    def __init__(self, frame: Frame, names: Names, where: Any) -> None:
        if is_polars_expression(where):
            raise TypeError("where takes no Polars expression: pass frame.select(it).to_series()")
        where = in_row_order(where, frame.index, "where")
        if kind_of(where) in FRAMES:
            self._read_frame(open_frame(where), names, frame.rows)
            return
        if kind_of(where) is not Kind.OTHER:
            where = as_array(where, "where")
            where = where[:, None] if where.ndim == 1 else where  # It has a bool for each row.
        mask = mask_from(where, (frame.rows, len(frame.labels))).T
        self.left_out = mask[frame.positions_of(names)] if mask.strides[0] else mask[:1]

    def _read_frame(self, where: Frame, names: Names, rows: int) -> None:
        if where.rows != rows:
            raise ValueError(f"where has {where.rows} rows, but the data has {rows}")
        if not where.is_series and (missing := sorted(set(names).difference(where.labels))):
            raise ValueError(f"where lacks column {listed(missing)}: it has {listed(where.labels)}")
        columns = [0] if where.is_series else where.positions_of(names)
        column_sets, non_numeric = where.find_sets(sorted(columns))
        if non_numeric or any(column_set.dtype.kind != "b" for column_set in column_sets):
            raise TypeError(
                "where must hold bools: pass a comparison, such as frame != -200, or for objects "
                "fill any nulls, then astype(bool)"
            )
        kept, self.nulls = where.read_together(columns, column_sets)
        self.left_out = ~kept

    def applied(self, values: Values, places: Positions) -> Values:
        """Mask the values of the columns at these places. They have a row for each example."""
        places = ALL if len(self.left_out) == 1 else places
        if self.nulls is not None:
            # A comparison gives a null where the value is one, and such a null decides nothing.
            is_present = ~np.isnan(values.data) if values.mask is None else ~values.mask
            if (self.nulls[places].T & is_present).any():
                raise ValueError(
                    "where has a null beside a value that is not missing: fill its nulls with "
                    "True or False"
                )
        left_out = np.broadcast_to(self.left_out[places].T, values.data.shape)
        return Values(values.data, left_out if values.mask is None else left_out | values.mask)
