"""The sizes at which the kernels change their route, by the names that they have in src/."""

import re

from ..helpers import ROOT

_SOURCE = "\n".join(path.read_text("utf-8") for path in ROOT.glob("src/*/*.p[xy][dix]"))
_ENUMS = "".join(re.findall(r"(?m)^cdef enum:.*\n((?:    .*\n)+)", _SOURCE))


def threshold(name):
    """Return the value of a constant in a `cdef enum`. Its expression may name other constants."""
    expressions = re.findall(rf"(?m)^    {name} = ([^#\n]+)", _ENUMS)
    assert len(expressions) == 1, f"src/ defines {name} {len(expressions)} times"
    (expression,) = expressions
    others = {other: threshold(other) for other in re.findall(r"\b[A-Z]\w*", expression)}
    return eval(expression, others)
