"""The scaling methods. Each is one file, which has a subclass of `Method` with the same name."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, Literal, TypeAlias, get_args

from .._engine.method import Method

# A new method's name goes here, and nowhere else.
MethodName: TypeAlias = Literal["standard", "minmax", "maxabs", "robust", "mad"]

METHODS: dict[str, type[Method]] = {
    name: getattr(import_module(f".{name}", __name__), name.capitalize())
    for name in get_args(MethodName)
}
_DEFAULTS = {name: method() for name, method in METHODS.items()}


def method_named(name: str, options: Mapping[str, Any]) -> Method:
    if not options and type(name) is str and name in _DEFAULTS:
        return _DEFAULTS[name]
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, got {name!r}")
    known = METHODS[name].option_names()
    for option in options:
        if option not in known:
            owners = [repr(other) for other in METHODS if option in METHODS[other].option_names()]
            takes = f"method {name!r} takes {', '.join(known)}"
            if owners:
                raise ValueError(f"{option} is an option of {' and '.join(owners)}; {takes}")
            # Polars looks for Python's own words, and then calls again without the argument.
            raise TypeError(f"got an unexpected keyword argument {option!r}; {takes}")
    # The method reads each pair once to check it, and again to remember it.
    pairs = {key: tuple(value) for key, value in options.items() if isinstance(value, Iterator)}
    return METHODS[name](**{**options, **pairs})
