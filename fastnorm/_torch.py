"""A scaler as a PyTorch module, made of plain tensor operations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

import numpy as np

from ._core.features import Features
from ._core.optional import require
from ._saving import legacy
from ._scaling.parameters import Formula, Parameters

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch", "scaler.to_torch()")

# Input of these types is worked on in float64, as float32 would round it.
_NEEDS_FLOAT64 = (torch.float64, torch.int32, torch.int64, torch.uint32, torch.uint64)
_CAST_ERROR = (
    "the scaler's buffers were cast to {}, which rounds its statistics: leave them out of the "
    "cast, as with FSDP's buffer_dtype=None, or call scaler.to_torch() again"
)


class _RowCache(NamedTuple):
    """Views of the rows of the float32 table. Making them takes longer than a small batch."""

    table: torch.Tensor
    address: int  # of its values; a cast from outside, as by FSDP, replaces those
    rows: tuple[torch.Tensor, ...]


class ScalerModule(torch.nn.Module):
    """The module that `Scaler.to_torch` returns. Call it to transform, and `inverse` to go back.

    Floats keep their type, and other input gives float32. It has buffers and no parameters. The
    buffers follow the model to another device, but not to another type.
    """

    __module__ = "fastnorm"  # Pickles name the public place, which never moves.

    # Saved modules and checkpoints hold the names of all attributes but the cache.
    #
    # The tables are shaped to broadcast against the data, so a checkpoint shows its own layout.
    # Their rows are the center, its remainder and the scale, with any feature range folded in.
    # A winsorizing scaler has two more: the results for the low and the high bound.
    wide: torch.Tensor  # the table in float64
    narrow: torch.Tensor  # the table in float32
    limits: torch.Tensor  # the least and the largest result
    _row_cache: _RowCache | None = None

    def __init__(self, features: Features, parameters: Parameters, formula: Formula) -> None:
        super().__init__()
        center, remainder, scale, *bounds = parameters.table
        scale = scale / (formula.high - formula.low)
        shift = formula.low * scale
        moved = center - shift
        taken = center - moved  # Knuth's two-sum finds what that subtraction has rounded away.
        remainder = remainder + ((center - (moved + taken)) + (taken - shift))
        with np.errstate(all="ignore"):
            rounded = moved.astype(np.float32)
            ends = [((bound - moved) - remainder) / scale for bound in bounds]
            narrow = np.array([rounded, (moved - rounded) + remainder, scale, *ends], np.float32)
        self.features = tuple(features.shape)
        self.axes = [] if features.axis is None else np.atleast_1d(features.axis).tolist()
        self.parked: dict[str, torch.Tensor] = {}  # the real buffers, while on the meta device
        shape, limits = self._table_shape(), np.array([formula.least, formula.most])
        wide = np.array([moved, remainder, scale, *ends])
        self.register_buffer("wide", torch.tensor(wide.reshape(shape), device="cpu"))
        self.register_buffer("narrow", torch.tensor(narrow.reshape(shape), device="cpu"))
        self.register_buffer("limits", torch.tensor(limits, device="cpu"))
        self._read_buffers()
        self.to(torch.empty(0).device)  # PyTorch's default device

    def _table_shape(self) -> list[int]:
        sizes = iter(self.features)
        rank = max(1, len(self.axes) + len(self.features))
        return [-1, *(1 if axis in self.axes else next(sizes, 1) for axis in range(rank))]

    def _read_buffers(self) -> None:
        """Copy what `forward` branches on into Python values: export cannot branch on a tensor."""
        center, _, scale = self.wide[:3].abs()
        self.fits_float32 = not ((center >= 1e30) | (scale >= 1e30) | (scale <= 1e-30)).any()
        self.least, self.most = self.limits.tolist()

    def __setstate__(self, state: dict[str, Any]) -> None:
        parent: Any = super()
        parent.__setstate__({"parked": {}} | state)
        self.wide, self.narrow = legacy.unflattened([self.wide, self.narrow], self._table_shape())
        self._cache_rows()

    def __getstate__(self) -> dict[str, Any]:
        parent: Any = super()
        state = parent.__getstate__()
        return {name: value for name, value in state.items() if name != "_row_cache"}

    def _cache_rows(self) -> None:
        table, self._row_cache = self.narrow.detach(), None
        examples_first = self.axes and self.axes == list(range(len(self.axes)))
        is_float32 = type(table) is torch.Tensor and table.dtype == torch.float32
        if examples_first and is_float32 and self.fits_float32:
            self._row_cache = _RowCache(self.narrow, table.data_ptr(), table.unbind())

    def _cached_rows_for(self, x: torch.Tensor) -> tuple[torch.Tensor, ...] | None:
        """Return the cached rows, if they are up to date and x is a float32 batch."""
        jit: Any = torch.jit
        # A tracer or a compiler must see the buffer itself.
        if torch.compiler.is_compiling() or jit.is_tracing() or self._row_cache is None:
            return None
        table, address, rows = self._row_cache
        is_current = self._buffers.get("narrow") is table and table.data_ptr() == address
        is_batch = type(x) is torch.Tensor and x.dtype is torch.float32 and x.ndim >= len(self.axes)
        if is_current and is_batch and x.shape[len(self.axes) :] == self.features:
            return None if table.requires_grad else rows
        return None

    def _load_from_state_dict(self, state: Any, prefix: str, *arguments: Any) -> None:
        errors = arguments[-1]
        keys = [prefix + name for name in ("wide", "narrow", "limits")]
        if all(isinstance(state.get(key), torch.Tensor) for key in keys):
            wide, narrow, limits = (state[key] for key in keys)
            wide, narrow = legacy.unflattened([wide, narrow], self._table_shape())
            if narrow.itemsize < 4 or (wide.itemsize < 8 and narrow[:3].isinf().any()):
                errors.append(_CAST_ERROR.format(wide.dtype))
                return
            if wide.shape[1:] != self.wide.shape[1:]:
                errors.append(
                    f"the checkpoint's {keys[0]!r} is a scaler for data shaped like "
                    f"{tuple(wide.shape[1:])}, with 1 for each example axis, but this one is for "
                    f"{tuple(self.wide.shape[1:])}"
                )
                return
            if len(wide) != len(self.wide):  # Only one of the two scalers winsorizes.
                self.wide = self.wide.new_empty(wide.shape)
                self.narrow = self.narrow.new_empty(wide.shape)
            # After a cast to float32, the narrow table has the more exact center.
            wide = wide if wide.itemsize == 8 else narrow.double()
            state.update(zip(keys, (wide, narrow.float(), limits.double()), strict=True))
        super()._load_from_state_dict(state, prefix, *arguments)
        if not self.wide.is_meta:
            self._read_buffers()
        self._cache_rows()

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """Move the buffers as `fn` would, but keep their types and values. Casts come here too."""
        buffer: Any = fn(self.narrow)
        device, shared = buffer.device, buffer.is_cpu and buffer.is_shared()
        for name, buffer in list(self.named_buffers()):
            buffer = self.parked.pop(name, buffer) if buffer.is_meta else buffer
            if device.type == "meta" and not buffer.is_meta:
                self.parked[name] = buffer
            stays = device.type == "mps" and buffer.dtype == torch.float64  # MPS lacks float64.
            if buffer.is_meta:
                buffer = fn(buffer).to(buffer.dtype)
            buffer = buffer.to("cpu" if stays else device)
            setattr(self, name, buffer.share_memory_() if shared else buffer)
        self._cache_rows()
        return self

    def _table_for(self, x: torch.Tensor) -> torch.Tensor:
        """Check the shape of x, and return the table in the type and shape that x needs."""
        is_narrow = self.fits_float32 and x.dtype not in _NEEDS_FLOAT64
        table = self.narrow if is_narrow else self.wide
        if table.dtype.itemsize < (4 if is_narrow else 8):
            raise TypeError(_CAST_ERROR.format(table.dtype))
        if not self.axes:
            return table[:, 0]
        axes, rank = self.axes, len(self.axes) + len(self.features)
        if rank == 1 and x.dim() == 2 and x.shape[1] == 1:  # A single feature comes as a column.
            return table[:, 0]
        if x.dim() == rank - 1:
            if rank == 2 and self.features == (1,):
                return table[:, 0]
            axes, rank = [axis - 1 for axis in axes[1:]], rank - 1  # one example
        feature_axes = [axis for axis in range(rank) if axis not in axes]
        jit: Any = torch.jit
        if x.dim() != rank or not (
            jit.is_tracing() or tuple(x.shape[axis] for axis in feature_axes) == self.features
        ):
            raise ValueError(
                f"fitted on features of shape {self.features} with examples along axes "
                f"{self.axes}, got shape {tuple(x.shape)}: see scaler.with_axis"
            )
        return table if axes is self.axes else table.select(1 + self.axes[0], 0)

    def _compute(self, formula: Callable[..., torch.Tensor], x: torch.Tensor) -> torch.Tensor:
        table = self._table_for(x)
        dtype = x.dtype if x.is_floating_point() else torch.float32
        if table.device == self.narrow.device:
            return formula(x.to(table.dtype), table.unbind()).to(dtype)
        # The device lacks float64, so the data goes to the table.
        return formula(x.to(table.device).to(table.dtype), table.unbind()).to(dtype).to(x.device)

    def _scaled(self, x: torch.Tensor, rows: Any) -> torch.Tensor:
        center, remainder, scale, *ends = rows
        z = x.sub(center).sub_(remainder).div_(scale)  # Working in place saves two allocations.
        if ends:  # This equals winsorizing x, whose type may not hold the bounds.
            z = torch.where(x.isfinite(), z.clamp(*ends), z)
        return z.clamp(self.least, self.most) if self.most < np.inf else z

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Scale a batch, or one example."""
        rows = self._cached_rows_for(x)
        return self._compute(self._scaled, x) if rows is None else self._scaled(x, rows)

    def inverse(self, z: torch.Tensor) -> torch.Tensor:
        """Return scaled values to their original units. 16-bit floats give float32."""
        z = z.float() if z.dtype in (torch.float16, torch.bfloat16) else z
        return self._compute(lambda z, rows: (z * rows[2] + rows[1]) + rows[0], z)

    def __prepare_scriptable__(self) -> NoReturn:
        raise TypeError(
            "torch.jit.script cannot compile a fastnorm scaler: use torch.export.export, or put "
            "torch.jit.trace(scaler.to_torch(), example_batch) into the model that you script"
        )

    def extra_repr(self) -> str:
        return f"features={self.features}, axes={self.axes}"
