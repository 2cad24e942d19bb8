"""Views PyTorch tensors as arrays. It never imports torch, as the user has done so."""

import sys
from typing import Any

from .._core.types import Array
from .._kernels.runtime.system import BFLOAT16, view_dlpack


def refuse_tracing(tensor: Any, name: str) -> None:
    torch = sys.modules["torch"]
    if _is_traced(torch, tensor):
        raise TypeError(
            f"{name} is being traced or exported, and the graph would hold this example's result "
            "as a constant: put scaler.to_torch() into the model instead"
        )
    forward = torch.autograd.forward_ad
    if forward._current_level >= 0 and forward.unpack_dual(tensor).tangent is not None:
        raise TypeError(
            f"{name} has a tangent, and forward-mode autograd cannot see this call: pass "
            f"{name}.detach(), or use scaler.to_torch()"
        )


def _is_traced(torch: Any, tensor: Any) -> bool:
    """Return whether torch.jit, torch.fx, torch.export or make_fx is recording a graph."""
    if torch.jit.is_tracing():
        return True
    if type(tensor) is not torch.Tensor:
        is_exporting = getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)
        if not isinstance(tensor, torch.Tensor) or is_exporting():
            return True
    # Asking for the mode of make_fx is slow, so first see whether any mode is on.
    if not (torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack()):
        return False
    proxy_tensor = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return proxy_tensor is not None and proxy_tensor.get_innermost_proxy_mode() is not None


def as_array(tensor: Any, name: str) -> Array:
    """Return a view through DLPack. `Tensor.numpy()` would forbid ever resizing the tensor."""
    torch = sys.modules["torch"]
    refuse_tracing(tensor, name)
    if not tensor.is_cpu:
        raise TypeError(
            f"{name} is a tensor on {tensor.device}, not the CPU: pass {name}.cpu(), or use "
            "scaler.to_torch()"
        )
    if tensor.requires_grad:
        raise TypeError(
            f"{name} requires grad, and autograd cannot see this call: pass {name}.detach(), or "
            "use scaler.to_torch()"
        )
    is_subclass = type(tensor) is not torch.Tensor
    has_own_dispatch = (
        is_subclass and type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    )
    try:
        # The memory of a negated view or of a subclass, such as a masked one, is not its values.
        if has_own_dispatch or tensor.is_neg():
            raise TypeError(f"it is a {type(tensor).__name__} with a mask or other hidden state")
        storage = tensor.untyped_storage()  # DLPack does not check that the values lie inside it.
        array = view_dlpack(torch.to_dlpack(tensor), storage.data_ptr(), storage.nbytes())
        return array.conj() if array.itemsize > 4 and tensor.is_conj() else array
    except (TypeError, RuntimeError, BufferError) as error:
        raise TypeError(
            f"{name} is a {tensor.dtype} tensor that NumPy cannot view ({error!s:.100}): "
            f"pass a dense tensor of a real type that holds its values, such as {name}.float() or "
            f"{name}.clone(), or inside torch.func use scaler.to_torch()"
        ) from None


def from_array(array: Array) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.kind == "V":  # NumPy has no bfloat16, and sees it as raw bytes.
        return torch.from_numpy(array.view("i2")).view(torch.bfloat16)
    return torch.from_numpy(array)


def numpy_dtype(dtype: Any) -> Any:
    if dtype is None or type(dtype).__module__ != "torch":
        return dtype
    name = str(dtype).removeprefix("torch.")
    return BFLOAT16 if name == "bfloat16" else name
