from typing import Any

import numpy as np

from ..._core.types import Array

def cpu_features() -> set[str]: ...

class NativeHandler:
    def restore(self) -> None: ...

BFLOAT16: np.dtype[Any]

def view_dlpack(capsule: object, storage_start: int, storage_bytes: int) -> Array: ...
def view_plain_tensor(x: object) -> Array | None: ...
