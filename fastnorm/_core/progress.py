"""Progress bars, through tqdm."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .optional import require


def tqdm_class() -> Any:
    require("tqdm", "progress", "progress=True")
    from tqdm.auto import tqdm

    return tqdm


@contextmanager
def progress_bar(
    shown: bool, label: str, total: int | None, *, unit: str = "value", done: int = 0
) -> Iterator[Callable[[int], object]]:
    """Yields the function that advances the bar."""
    if shown:
        scaled = unit == "value"
        with tqdm_class()(
            desc=label, total=total, initial=done, unit=unit, unit_scale=scaled
        ) as bar:
            yield bar.update
    else:
        yield lambda _: None
