"""A scaler as a PyTorch module, made of plain tensor operations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._core.features import Features
from ._core.optional import require
from ._core.types import Fitted, Formula

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch", "scaler.to_torch()")

_WIDE = (torch.float64, torch.int32, torch.int64)  # float32 would round these values


class ScalerModule(torch.nn.Module):
    """What `Scaler.to_torch` returns: call it to transform, and `inverse` to go back.

    Floats keep their type, and other input gives float32. It has buffers and no parameters. They
    follow the model to another device, but not to another type.
    """

    __module__ = "fastnorm"  # pickles name the public place, which never moves

    wide: torch.Tensor  # center, its remainder and scale, with any feature range folded in
    narrow: torch.Tensor  # the same in float32, where the remainder matters all the more
    limits: torch.Tensor  # to clip to

    def __init__(self, features: Features, fitted: Fitted, formula: Formula) -> None:
        super().__init__()
        center, remainder, scale = fitted.parameters
        scale = scale / (formula.high - formula.low)
        moved = center - (shift := formula.low * scale)
        taken = center - moved
        remainder = remainder + ((center - (moved + taken)) + (taken - shift))  # Knuth's two-sum
        with np.errstate(all="ignore"):
            rounded = moved.astype(np.float32)
            narrow = np.array([rounded, (moved - rounded) + remainder, scale], np.float32)
        self.features = tuple(features.shape)
        self.axes = [] if features.axis is None else np.atleast_1d(features.axis).tolist()
        self.register_buffer("wide", torch.tensor(np.array([moved, remainder, scale])))
        self.register_buffer("narrow", torch.tensor(narrow))
        self.register_buffer("limits", torch.tensor(formula[3:5], dtype=torch.float64))
        self._read_buffers()

    def _read_buffers(self) -> None:
        """What decides between operations must be no tensor, or it could not be exported."""
        center, _, scale = self.wide.abs()
        self.fits_float32 = bool(((center < 1e30) & (scale < 1e30) & (scale > 1e-30)).all())
        self.least, self.most = self.limits.tolist()

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self._read_buffers()

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """Every cast and move of a model comes through here."""
        device = fn(self.narrow).device
        for name, buffer in list(self.named_buffers()):
            if device.type != "mps" or buffer.dtype != torch.float64:  # which it lacks
                # The statistics survive even `to_empty`, unless they were on the meta device.
                setattr(
                    self, name, fn(buffer).to(buffer.dtype) if buffer.is_meta else buffer.to(device)
                )
        return self

    def _parameters_for(self, x: torch.Tensor) -> torch.Tensor:
        table = self.narrow if self.fits_float32 and x.dtype not in _WIDE else self.wide
        if not self.axes:
            return table[:, 0]
        axes, rank = self.axes, len(self.axes) + len(self.features)
        if x.dim() == rank - 1:
            if rank == 2 and self.features == (1,):
                return table
            axes, rank = [axis - 1 for axis in axes[1:]], rank - 1  # one example
        others = [axis for axis in range(rank) if axis not in axes]
        jit: Any = torch.jit
        if x.dim() != rank or not (
            jit.is_tracing() or tuple(x.shape[axis] for axis in others) == self.features
        ):
            raise ValueError(
                f"fitted on features of shape {self.features} with examples along axes "
                f"{self.axes}, got shape {tuple(x.shape)}: see scaler.with_axis"
            )
        sizes = dict(zip(others, self.features, strict=True))
        return table.reshape([3, *(sizes.get(axis, 1) for axis in range(rank))])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Scale a batch, or one example."""
        table = self._parameters_for(x)
        z = ((x.to(table.dtype) - table[0]) - table[1]) / table[2]
        if self.most < np.inf:
            z = z.clamp(self.least, self.most)
        return z.to(x.dtype if x.is_floating_point() else torch.float32)

    def inverse(self, z: torch.Tensor) -> torch.Tensor:
        """Return scaled values to their original units."""
        table = self._parameters_for(z)
        x = (z.to(table.dtype) * table[2] + table[1]) + table[0]
        return x.to(z.dtype if z.is_floating_point() else torch.float32)

    def extra_repr(self) -> str:
        return f"features={self.features}, axes={self.axes}"
