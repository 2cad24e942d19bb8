import contextlib
import io
import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest

from fastnorm._core.optional import version_numbers

ROOT = Path(__file__).parent.parent


def run_python(code, check=True, **environment):
    """Run code in a new interpreter, with the thread and SIMD settings given here alone."""
    settings = ("FASTNORM_NUM_THREADS", "FASTNORM_SIMD", "OMP_NUM_THREADS")
    inherited = {name: value for name, value in os.environ.items() if name not in settings}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=inherited | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stderr
    return done.stdout.strip() if check else done.stderr


def skip_before(library, version, why):
    """For a test that an old library could not set up, or could not check."""
    if version_numbers(library.__version__) < version_numbers(version):
        pytest.skip(f"{library.__name__} before {version} {why}")


def code_blocks(markdown):
    return re.findall(r"```python\n(.*?)```", markdown, re.DOTALL)


def press_ctrl_c():
    """From any thread. On Windows, `os.kill` would end the process instead."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)


def peak_bytes(work):
    """The kernels allocate through NumPy, so tracemalloc sees their scratch too."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@contextlib.contextmanager
def recorded_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught


def recorded_jobs(monkeypatch, module, name):
    """Return a list that gets each job of this class that the module makes. The jobs are real."""
    made, kind = [], getattr(module, name)

    def recorded(*arguments, **options):
        made.append(kind(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(module, name, recorded)
    return made


def assert_same_bits(a, b):
    a, b = np.asarray(a), np.asarray(b)
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    assert a.tobytes() == b.tobytes()


def assert_strictly_close(found, expected, rtol, atol=0):
    """Also in shape and type, which `assert_allclose` checks only from NumPy 2 on."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol, atol)


def assert_close_stats(found, expected):
    for name in ("count", "missing", "min", "max"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    np.testing.assert_allclose(found.weight_sum, expected.weight_sum, rtol=1e-14)
    np.testing.assert_allclose(found.mean, expected.mean, rtol=1e-14, atol=1e-14)
    np.testing.assert_allclose(found.std(), expected.std(), rtol=1e-14)


def modules_named(value):
    """The package's modules that a pickle of the value needs."""
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(value))).load()
    return {module for module in found if module.startswith("fastnorm")}
