import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import fastnorm
from fastnorm._kernels import dispatch
from fastnorm._kernels.threads import cgroup_quotas

from ..digest import KNOWN, digest
from ..helpers import assert_same_bits, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")


def test_same_bits_on_every_instruction_set_and_thread_count(simd):
    builds = dispatch.available()
    for threads in (7, 1, 2)[builds.index(simd) :: len(builds)]:  # each has the one known answer
        fastnorm.set_num_threads(threads)
        assert fastnorm.info()["threads"] == threads
        assert digest() == KNOWN


@linux_only
def test_the_best_instruction_set_is_chosen_unless_forced():
    with open("/proc/cpuinfo") as cpu:
        flags = cpu.read()
    best = "avx512" if " avx512vl" in flags else "avx2" if " avx2" in flags else "baseline"
    code = "import fastnorm; print(fastnorm.info()['simd'])"
    assert run_python(code) == best
    assert run_python(code, FASTNORM_SIMD="baseline") == "baseline"
    assert "FASTNORM_SIMD is 'mmx'" in run_python(code, check=False, FASTNORM_SIMD="mmx")


@linux_only
def test_threads_start_only_for_large_arrays():
    code = """
        import os, numpy as np, fastnorm
        count = lambda: len(os.listdir("/proc/self/task"))
        before = count()
        for rows in (178, 100_000):
            fastnorm.standardize(np.ones((rows, 13)))
            print(count() - before)
    """
    assert run_python(code, FASTNORM_NUM_THREADS="3").split() == ["0", "2"]


@linux_only
def test_default_thread_count():
    code = "import fastnorm; print(fastnorm.get_num_threads())"
    assert run_python(code, FASTNORM_NUM_THREADS="5", OMP_NUM_THREADS="3") == "5"
    assert run_python(code, FASTNORM_NUM_THREADS="many", OMP_NUM_THREADS="3,2") == "3"
    assert (
        run_python(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {code}")
        == "1"
    )


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, [2]),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"},
            [3],
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, expected):
    for name, text in {"self": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_quotas(tmp_path / "self", str(tmp_path))) == expected


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_bad_thread_counts(count, error):
    with pytest.raises(error, match="threads"):
        fastnorm.set_num_threads(count)


def test_many_python_threads(rng, simd):
    fastnorm.set_num_threads(3)
    X = rng.normal(size=(20_000, 30))
    expected, scaler = fastnorm.fit_and_transform(X)
    with ThreadPoolExecutor(12) as pool:
        for Z in pool.map(lambda call: call(X), [fastnorm.standardize, scaler.transform] * 40):
            assert_same_bits(Z, expected)


@linux_only
def test_forking_while_another_thread_computes():
    code = """
        import multiprocessing, os, threading, numpy as np, fastnorm
        X = np.random.default_rng(0).normal(size=(40_000, 20))
        expected, stop = fastnorm.standardize(X), threading.Event()
        def agrees(_=None):
            return np.array_equal(fastnorm.standardize(X), expected)
        def busy():
            while not stop.is_set():
                agrees()
        thread = threading.Thread(target=busy)
        thread.start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                os._exit(0 if agrees() and len(os.listdir("/proc/self/task")) == 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
        stop.set(), thread.join()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(all(pool.map(agrees, range(4))) and agrees())
    """
    assert run_python(code, FASTNORM_NUM_THREADS="3") == "True"


@linux_only
@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
def test_a_child_has_its_own_pool_and_count(fork):
    code = f"""
        import ctypes, os, signal, numpy as np, fastnorm
        X = np.random.default_rng(0).normal(size=(40_000, 20))
        expected = fastnorm.standardize(X)
        if (child := {fork}()) == 0:
            signal.alarm(60)
            os.environ["FASTNORM_NUM_THREADS"] = "2"
            same = np.array_equal(fastnorm.standardize(X), expected)
            print(same, fastnorm.get_num_threads(), len(os.listdir("/proc/self/task")), flush=True)
            os._exit(0)
        os.waitpid(child, 0)
    """
    assert run_python(code, FASTNORM_NUM_THREADS="3") == "True 2 2"


@linux_only
@pytest.mark.parametrize(
    "imports", ["threadpoolctl, fastnorm", "fastnorm, threadpoolctl; fastnorm.get_num_threads()"]
)
def test_threadpoolctl_governs_the_pool(imports):
    code = f"""
        import os, numpy as np
        import {imports}
        def started():
            before = len(os.listdir("/proc/self/task"))
            fastnorm.standardize(np.ones((100_000, 13)))
            return len(os.listdir("/proc/self/task")) - before
        with threadpoolctl.threadpool_limits(1):
            print(started(), fastnorm.get_num_threads())
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            print(started(), fastnorm.get_num_threads())
    """
    assert run_python(code, FASTNORM_NUM_THREADS="3").split() == ["0", "1", "2", "3"]


def test_joblib_workers(rng):
    X = rng.normal(size=(40_000, 20))
    expected, scaler = fastnorm.fit_and_transform(X)
    calls = [fastnorm.standardize, scaler.transform]
    for Z in joblib.Parallel(n_jobs=2)(joblib.delayed(call)(X) for call in calls):
        np.testing.assert_allclose(Z, expected, atol=1e-14)


@linux_only
@pytest.mark.parametrize("method", ["standard", "robust"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_ctrl_c_in_the_middle_of_writing(rng, method, order):
    fastnorm.set_num_threads(2)
    original = np.array(rng.normal(5, 2, (200_000, 40)), ">f8", order=order)  # slow to write
    expected, fitted = fastnorm.fit_and_transform(original, method=method)
    X, before = original.copy("K"), original[::5000].copy()

    def interrupt_at_first_write():
        while (X[::5000] == before).all():
            pass
        os.kill(os.getpid(), signal.SIGINT)

    for _ in range(20):  # on a busy machine the call may be over before the signal is sent
        X[...] = original
        watcher = threading.Thread(target=interrupt_at_first_write, daemon=True)
        with pytest.raises(KeyboardInterrupt) as caught:
            watcher.start()
            fastnorm.fit_and_transform(X, method=method, out=X)
            time.sleep(60)
        np.testing.assert_array_equal(X, expected)
        watcher.join()
        if hasattr(caught.value, "scaler"):
            break
    assert_same_bits(caught.value.scaler.scale, fitted.scale)


def test_an_interrupt_at_any_line_loses_nothing(rng):
    original = rng.normal(5, 2, (50, 4))
    expected, outcomes = fastnorm.standardize(original), []
    while "finished" not in outcomes[-1:]:
        X, remaining = original.copy(), len(outcomes)

        def interrupt(frame, event, _):
            nonlocal remaining
            if event == "line" and frame.f_globals["__name__"].startswith("fastnorm"):
                remaining -= 1
                if remaining < 0:
                    raise KeyboardInterrupt
            return interrupt

        previous = sys.gettrace()
        sys.settrace(interrupt)
        try:
            fastnorm.standardize(X, out=X)
            outcomes.append("finished")
        except KeyboardInterrupt as error:
            outcomes.append("written" if hasattr(error, "scaler") else "untouched")
            assert_same_bits(X, expected if hasattr(error, "scaler") else original)
        finally:
            sys.settrace(previous)
    assert set(outcomes) == {"untouched", "written", "finished"}


def test_a_warning_made_an_error_still_carries_the_scaler():
    X = np.array([1, 3, np.inf])
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning) as caught:
        fastnorm.standardize(X, out=X)
    assert X.tolist() == [-1, 1, np.inf] and caught.value.scaler.center == 2
