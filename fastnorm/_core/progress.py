"""Progress bars, through tqdm."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from .optional import require


def tqdm_class() -> Any:
    require("tqdm", "progress", "progress=True")
    from tqdm.auto import tqdm

    return tqdm


_HIDDEN = nullcontext(lambda _: None)


def progress_bar(
    shown: bool, label: str, total: int | None, *, unit: str = "value", done: int = 0
) -> AbstractContextManager[Callable[[int], object]]:
    """Gives the function that advances the bar."""
    if not shown:
        return _HIDDEN
    return _shown(desc=label, total=total, initial=done, unit=unit, unit_scale=unit == "value")


@contextmanager
def _shown(**options: Any) -> Iterator[Callable[[int], object]]:
    with tqdm_class()(**options) as bar:
        yield bar.update
