from typing import Any

from ..._core.text import Names
from ..._core.types import Array

def values_named(row: dict[Any, Any], names: Names) -> Array | None: ...
def with_values(row: dict[Any, Any], names: Names, values: list[float]) -> dict[Any, Any]: ...
