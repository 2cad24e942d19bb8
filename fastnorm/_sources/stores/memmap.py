"""NumPy arrays as stores, whether they are memory maps or lie in memory."""

import os

from ..._core.pieces import Values
from ..._core.types import Array, Region
from ..._inputs import checks
from ..._inputs.overlap import check_apart, memory_map_of
from .places import Place
from .store import Store


class ArrayStore(Store):
    values: Values
    copies_writes = True

    def __init__(self, values: Values) -> None:
        super().__init__(values.data)
        self.values = values
        self.order.sort(key=lambda axis: abs(values.data.strides[axis]))

    @staticmethod
    def find_place(array: Array) -> Place | None:
        if (mapped := memory_map_of(array)) is None or array.size == 0:
            return None
        memmap, offset = mapped
        shape = "x".join(map(str, array.shape))
        strides = "x".join(map(str, array.strides))
        key = f"mapped_{offset}_{array.itemsize}_{shape}_{strides}"
        part = f"the array of shape {array.shape} at byte {offset} of"
        return Place(os.path.realpath(memmap.filename), key, part, is_private=memmap.mode == "c")

    def read(self, region: Region) -> Values:
        return self.values.part(region)

    def flush(self) -> None:
        if mapped := memory_map_of(self.array):
            mapped[0].flush()

    def check_as_out(self, source: Store) -> None:
        checks.check_writable(self.array.flags.writeable)
        check_apart(self.array, None if source.values is None else source.values.data)
