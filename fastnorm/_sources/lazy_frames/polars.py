"""Polars' LazyFrame.

The kernels transform its batches too. Polars' own arithmetic would give other bits, as it
multiplies by a reciprocal.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..._core.features import Features
from ..._core.text import Names
from ..._core.types import ALL
from ..._scaling.transform import Transform
from .lazy_source import BatchReader, LazySource


class PolarsLazy(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return pl.DataFrame(schema=X.collect_schema())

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
        names = self.names or ()
        whole_batch = partial(self.reader._replace(weights=None).transform, transform, dtype)
        if self.is_grouped:
            return self._transformed_together(names, whole_batch)
        types, expressions = whole_batch(self.empty.frame.native).dtypes, []
        for feature, column in enumerate(self.needed_columns()[: len(names)]):
            positions = ALL if self.features.axis is None else np.array([feature])
            reader = BatchReader(Features(0, (), names[feature : feature + 1]), (0,), None)
            work = partial(reader.transform, transform.take(positions), dtype)
            expressions.append(pl.nth(column).map_batches(work, types[column], is_elementwise=True))
        return self.lazy.with_columns(expressions)

    def _transformed_together(self, names: Names, whole_batch: Callable[[Any], Any]) -> Any:
        """Pass all columns to one call, as a struct, so that the labels are numbered only once."""
        columns = self.needed_columns()[: len(names) + len(self.keys)]
        packed = pl.struct([pl.nth(at).alias(str(field)) for field, at in enumerate(columns)])
        work = partial(_transform_struct, whole_batch, names, tuple(self.keys))
        result_type = work(self.empty.frame.native.select(packed).to_series()).dtype
        spare = "_" * (1 + max(map(len, self.empty.frame.labels)))  # No column has this name.
        scaled = packed.map_batches(work, result_type, is_elementwise=True).alias(spare)
        fields = [pl.col(spare).struct.field(str(at)).alias(name) for at, name in enumerate(names)]
        return self.lazy.with_columns(scaled).with_columns(fields).drop(spare)


def _transform_struct(work: Callable[[Any], Any], names: Names, keys: Names, packed: Any) -> Any:
    """Transform a struct whose fields are the columns to scale, and then those of the labels."""
    fields = packed.struct.unnest().get_columns()
    first, *others = (field.alias(name) for field, name in zip(fields, names + keys, strict=True))
    scaled = work(first.to_frame().hstack(others)).get_columns()[: len(names)]
    return pl.DataFrame({str(at): column for at, column in enumerate(scaled)}).to_struct()
