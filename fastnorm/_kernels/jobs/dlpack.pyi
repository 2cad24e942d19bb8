from typing import Any

import numpy as np

from ..._core.types import Array

BFLOAT16: np.dtype[Any]

def view(capsule: object, storage_start: int, storage_bytes: int) -> Array: ...
