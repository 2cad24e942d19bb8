"""PyTorch tensors as arrays. Reached only once the user has imported torch."""

import sys
from typing import Any

from ._engine import Array
from ._extras import is_instance


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def as_array(tensor: Any, name: str) -> Array:
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on {tensor.device}, not the CPU: pass {name}.cpu()")
    if tensor.requires_grad:
        raise TypeError(
            f"{name} requires grad, and autograd cannot see this call: pass {name}.detach()"
        )
    try:
        array: Array = tensor.numpy()
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"{name} is a {tensor.dtype} tensor that NumPy cannot view ({error}): "
            f"pass a dense tensor of a real type, such as {name}.float()"
        ) from None
    return array


def from_array(array: Array) -> Any:
    return sys.modules["torch"].from_numpy(array)


def mark_changed(tensor: Any) -> None:
    """Without this, autograd would silently use the overwritten values."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def numpy_dtype(dtype: Any) -> Any:
    return str(dtype).removeprefix("torch.") if is_instance(dtype, "torch", "dtype") else dtype
