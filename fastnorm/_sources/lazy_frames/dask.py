"""Dask's DataFrame and Series. The kernels run on each partition, and only statistics travel."""

from functools import partial
from typing import Any

from ..._core.pieces import Reduction, State
from ..._inputs.weights import WeightSum
from ..._scaling.transform import Transform
from ..dask_scheduling import dask, reduce_in_trees
from .lazy_source import BatchReader, LazySource


class DaskFrame(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return X._meta

    def count(self) -> int:
        return len(self.lazy)

    def reduce(self, reduction: Reduction[State]) -> State:
        frame = self.lazy
        if frame.ndim == 2:
            frame = frame[[frame.columns[column] for column in self.needed_columns()]]
        shared = dask.delayed(reduction, traverse=False)  # The graph then holds it only once.
        work = dask.delayed(partial(_state_and_size, reader=self.reader))
        results = [work(shared, partition) for partition in frame.to_delayed()]
        states = [result[0] for result in results]
        sizes = [result[1] for result in results]
        total, sizes = reduce_in_trees(reduction, [states], self.progress, also=sizes)
        self.note_sizes(sizes)
        return total

    def transformed(self, transform: Transform, dtype: Any) -> Any:
        work = partial(self.reader._replace(weights=None).transform, transform, dtype)
        return self.lazy.map_partitions(work, meta=work(self.lazy._meta), enforce_metadata=False)


def _state_and_size(
    reduction: Reduction[State], partition: Any, *, reader: BatchReader
) -> tuple[State, tuple[int, WeightSum]]:
    """Reduce a partition. Adding up its rows and weights here saves a pass."""
    source = reader.open(partition)
    return source.reduce(reduction), (len(partition), source.weight_sum)
