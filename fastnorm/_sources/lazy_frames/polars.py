"""Polars' LazyFrame.

The kernels transform its batches too. Polars' own arithmetic would give other bits, as it
multiplies by a reciprocal.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..._scaling.transform import Transform
from ..frames.frame_source import check_frame_result
from ..frames.polars import frame_of
from .lazy_source import BatchReader, LazySource


class PolarsLazy(LazySource):
    def empty_frame(self, X: Any) -> Any:
        columns: list[Any] = []
        numeric: dict[type, Any] = {}
        for name, dtype in X.collect_schema().items():
            if type(dtype) in numeric:  # Renaming takes a tenth of the time of making a series.
                columns.append(numeric[type(dtype)].alias(name))
                continue
            columns.append(pl.Series(name, dtype=dtype))
            if dtype.is_float() or dtype.is_integer():
                numeric[type(dtype)] = columns[-1]
        return frame_of(columns) if columns else pl.DataFrame()

    def count(self) -> int:
        return int(self.lazy.select(pl.len()).collect(engine="streaming").item())

    def batches(self) -> Iterator[Any]:
        # Asking for a size would copy every column whose rows come from two of Polars' own batches.
        waiting, rows = [], 0
        for batch in self.lazy.select(pl.nth(self.needed_columns())).collect_batches():
            waiting.append(batch)
            rows += len(batch)
            if 4 * rows >= self.batch_rows:
                yield from pl.concat(waiting).iter_slices(self.batch_rows)
                waiting, rows = [], 0
        if waiting:
            yield pl.concat(waiting)

    def transformed(self, transform: Transform, dtype: Any) -> Any:
        """Have one function take all columns, as a call for each would cost more than the work."""
        reader, names = self.reader._replace(weights=None), self.names or ()
        labels, types = self.empty.frame.labels, self._result_types(dtype)
        if len(names) == len(labels) and not self.is_grouped:
            # This is the quicker way, and no filter could come before it anyway. Pushing a choice
            # of columns through it makes Polars' streaming engine mistake their positions.
            return self.lazy.map_batches(
                partial(reader.transform, transform, dtype),
                schema={label: types[at] for at, label in enumerate(labels)},
                streamable=True,
                validate_output_schema=False,
                predicate_pushdown=False,
                projection_pushdown=False,
                slice_pushdown=True,
            )

        # As an expression, the step lets filters on the other columns come before it.
        needed = self.needed_columns(with_weights=False)
        work = partial(_transform_struct, reader, transform, dtype)
        result_type = pl.Struct({labels[at]: types[at] for at in needed[: len(names)]})
        spare = "_" * (1 + max(map(len, labels)))  # No column has this name.
        scaled = pl.struct(pl.nth(needed)).map_batches(work, result_type, is_elementwise=True)
        others = sorted(set(range(len(labels))).difference(needed[: len(names)]))
        unnested = self.lazy.select(scaled.alias(spare), pl.nth(others)).unnest(spare)
        return unnested.select(pl.nth(np.argsort(needed[: len(names)] + others).tolist()))

    def _result_types(self, dtype: Any) -> dict[int, Any]:
        """Return the type that each scaled column will have, by its position."""
        types: dict[int, Any] = {}
        for column_set in self.empty.column_sets:
            bits = 8 * check_frame_result(None, column_set.dtype, dtype).itemsize
            types |= dict.fromkeys(column_set.columns, getattr(pl, f"Float{bits}")())
        return types


def _transform_struct(reader: BatchReader, transform: Transform, dtype: Any, packed: Any) -> Any:
    """Transform a struct of the needed columns, and return those that were scaled."""
    scaled = reader.transform(transform, dtype, packed.struct.unnest())
    for name in scaled.columns[len(reader.columns or ()) :]:
        scaled.drop_in_place(name)
    return scaled.to_struct()
