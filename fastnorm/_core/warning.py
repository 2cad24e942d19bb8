"""Gives a warning."""

import sys
import warnings
from types import FrameType


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the user's line, however deep in the package this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastnorm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
