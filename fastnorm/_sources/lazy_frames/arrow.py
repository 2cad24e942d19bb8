"""PyArrow's data sets, and any object that offers an Arrow stream. They can only be fitted."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._core.optional import check_version, require
from ..source import Writer
from .lazy_source import LazySource

_READ_ONCE = (
    "this Arrow stream does not give the same rows twice, and quantiles need more than one "
    "reading: make it again, and load it with pyarrow.table(X)"
)


class ArrowDataset(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return sys.modules["pyarrow"].Table.from_batches([], X.schema)

    def count(self) -> int:
        return int(self.lazy.count_rows())

    def batches(self) -> Iterator[Any]:
        # By default a scan reads ahead, and keeps each file's buffers, without a bound.
        options = {"batch_size": self.batch_rows, "batch_readahead": 2, "fragment_readahead": 1}
        with _without_pre_buffering(self.lazy):
            names = [self.empty.frame.labels[place] for place in self.needed_columns()]
            yield from self.lazy.to_batches(columns=names, **options)

    def writer(self, out: Any, dtype: Any) -> Writer:
        raise TypeError(
            "a PyArrow Dataset can only be measured and fitted: transform each of its "
            "to_batches(), or a Polars LazyFrame of the same files"
        )


@contextmanager
def _without_pre_buffering(dataset: Any) -> Iterator[None]:
    """Change the data set's own scan options for a while.

    Passing others would drop the user's, and a copy would lack their decryption keys.
    """
    scan = getattr(getattr(dataset, "format", None), "default_fragment_scan_options", None)
    if scan is None or not getattr(scan, "pre_buffer", False):
        yield
        return
    scan.pre_buffer = False
    try:
        yield
    finally:
        scan.pre_buffer = True


class ArrowStream(LazySource):
    """Each pass asks the object for a new stream. Not every object has another to give."""

    def empty_frame(self, X: Any) -> Any:
        self.pa = require("pyarrow", "arrow", "Reading an Arrow stream")
        check_version("pyarrow")
        try:
            self.unread = self.pa.RecordBatchReader.from_stream(X)
        except self.pa.ArrowInvalid as error:
            raise TypeError(
                f"this {type(X).__name__} gave no stream of table rows ({error!s:.100}): if it is "
                "one column, pass pyarrow.chunked_array(X)"
            ) from None
        return self.pa.Table.from_batches([], self.unread.schema)

    def count(self) -> int:
        if hasattr(self.lazy, "read_next_batch"):  # Refuse it while it still has its batches.
            raise ValueError(_READ_ONCE)
        return sum(map(len, self.batches()))

    def batches(self) -> Iterator[Any]:
        stream, rows = self.unread or self._reopened(), 0
        self.unread = None
        for batch in stream:
            rows += len(batch)
            if self.rows is not None and rows > self.rows:
                break
            for start in range(0, len(batch), self.batch_rows):
                yield batch.slice(start, self.batch_rows)
        if self.rows not in (None, rows):
            raise ValueError(_READ_ONCE)

    def _reopened(self) -> Any:
        try:
            return self.pa.RecordBatchReader.from_stream(self.lazy)
        except Exception as error:  # Each library has its own kind.
            raise ValueError(_READ_ONCE) from error

    def writer(self, out: Any, dtype: Any) -> Writer:
        raise TypeError(
            "an Arrow stream can only be measured and fitted: transform pyarrow.table(X), or each "
            "of its batches. If it can be read only once, make it again first"
        )
