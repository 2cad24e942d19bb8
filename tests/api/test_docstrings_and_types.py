"""What a newcomer meets: docstrings, types and the names in pickles."""

import doctest
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import fastnorm
from fastnorm._methods.standard import Standard

from ..helpers import ROOT, modules_named


def public():
    for name in set(fastnorm.__all__) - {"__version__"}:
        yield name, (thing := getattr(fastnorm, name))
        for member in dir(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_"):
                yield f"{name}.{member}", getattr(thing, member)


@pytest.mark.parametrize("name", sorted(dict(public())))
def test_docstrings(name):
    thing = dict(public())[name]
    text = inspect.getdoc(thing)
    assert text and "$" not in text
    if inspect.isroutine(thing) or thing is fastnorm.Scaler:
        parameters = set(inspect.signature(thing).parameters) - {"self", "options"}
        headings = " ".join(re.findall(r"(?m)^(\w[\w, ]*?)(?: :.*)?$", text))
        assert parameters <= set(re.findall(r"\w+", headings))
        if parameters:
            assert "Parameters\n---" in text and (
                "Returns\n---" in text or thing is fastnorm.Scaler
            )
    example = doctest.DocTestParser().get_doctest(
        text, {"fastnorm": fastnorm, "np": np}, name, None, 0
    )
    assert not doctest.DocTestRunner().run(example).failed
    assert example.examples or name not in ("fit", "standardize", "stats", "Scaler.transform")


def test_pickles_name_only_the_public_place():
    X = [[1.0, 2], [3, 5]]
    things = [getattr(fastnorm, name) for name in fastnorm.__all__]
    things += [
        fastnorm.fit(X),
        fastnorm.fit(X, by=[0, 1]),
        fastnorm.report(X, reference=fastnorm.stats(X)),
    ]
    assert modules_named(things) == {"fastnorm"}


@pytest.mark.needs("mypy", "torch")
def test_types_as_a_user_sees_them(tmp_path):
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        f"--cache-dir={tmp_path}",
        "tests/api/typed_use.py",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_standardize_shows_the_options_of_its_method():
    shown = inspect.signature(fastnorm.standardize).parameters
    own = inspect.signature(Standard).parameters
    assert "ddof" in own and all(shown[name] == own[name] for name in own)


@pytest.mark.parametrize("method", ["fit", "transform", "inverse_transform", "fit_transform"])
def test_the_methods_of_the_drop_ins_have_docstrings(method):
    classes = [value for value in vars(fastnorm.preprocessing).values() if isinstance(value, type)]
    methods = [getattr(cls, method) for cls in classes if hasattr(cls, method)]
    assert len(methods) >= 6 and all(inspect.getdoc(each) for each in methods)
