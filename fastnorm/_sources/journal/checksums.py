"""Checksums that tell whether data, labels and weights are the ones that a record knows."""

import zlib
from typing import Any

import numpy as np

from ..._core.types import Array
from ..._groups.labels import read_in_parts
from .record import bytes_of

_ROW_WORDS = 509  # an odd number, or the sums would miss a change of every sign


def checksum_of_piece(values: Array, earlier: int) -> int:
    """Carry on the checksum of the earlier pieces. The bytes are taken as a table of integers, as
    a CRC of its row and column sums takes a third of the time of a CRC of every byte."""
    content = bytes_of(values)
    whole = len(content) - len(content) % (8 * _ROW_WORDS)
    table = content[:whole].view(np.uint64).reshape(-1, _ROW_WORDS)
    checksum = earlier
    for part in (table.sum(0), table.sum(1), content[whole:]):
        checksum = zlib.crc32(part.data, checksum)
    return checksum


def checksum_of_array(array: Any) -> int:
    """A CRC of every value, for an array of any type, in memory or on disk."""
    checksum = 0
    for part in map(np.asarray, read_in_parts(array) if array.shape else [array]):
        content = ascii(part.tolist()).encode() if part.dtype.hasobject else part.tobytes()
        checksum = zlib.crc32(content, checksum)
    return checksum


def checksum_of_text(value: object) -> int:
    return zlib.crc32(ascii(value).encode())
