"""Markdown tables that also line up in a terminal."""

from collections.abc import Sequence


def table(head: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """So many columns are aligned left, and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(head, *rows, strict=True)]
    left, right = widths[:text_columns], widths[text_columns:]
    rule = [*("-" * width for width in left), *("-" * (width - 1) + ":" for width in right)]
    lines = (
        [*map(str.ljust, row, left), *map(str.rjust, row[text_columns:], right)]
        for row in (head, rule, *rows)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def duration(seconds: float) -> str:
    size, unit = next(((s, u) for s, u in ((1, "s"), (1e-3, "ms")) if seconds >= s), (1e-6, "µs"))
    return f"{seconds / size:.3g} {unit}"
