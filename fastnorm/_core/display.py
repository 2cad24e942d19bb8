"""Shows numbers, names and tables to people. Whatever text the user has given stays text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

MAX_NAME_LENGTH = 60


def printable(label: Any) -> str:
    """Return a label's text, escaped so that it cannot forge a line or a colour."""
    name = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))
    return name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 3] + "..."


def number_text(value: Any, digits: int = 6) -> str:
    if isinstance(value, np.bool_):
        return str(value)
    if isinstance(value, np.integer):
        return f"{value:,}"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def html_table(title: str, table: Sequence[Sequence[str]], remarks: Iterable[str]) -> str:
    """Return a table for a notebook, with a title and remarks. Its first row holds the headings."""
    from html import escape  # Importing it here keeps `import fastnorm` quick.

    def tags(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    head, *rows = table
    body = "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
    # The classes stop notebooks from typesetting a name that has two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{tags("p", [title])}<table>'
        f"<thead><tr>{tags('th', head)}</tr></thead><tbody>{body}</tbody></table>"
        f"{tags('p', remarks)}</div>"
    )
