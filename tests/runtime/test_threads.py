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
from fastnorm._kernels.runtime import job
from fastnorm._kernels.threads import cgroup_quotas, in_parallel

from ..digest import digest, known_digest
from ..helpers import assert_same_bits, press_ctrl_c, run_python
from ..wine import uses_process_pool

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, fork or SIGALRM")


@pytest.mark.parametrize("simd", dispatch.available(), indirect=True)  # in the quick tests too
def test_same_bits_on_every_instruction_set_and_thread_count(simd):
    for threads in (1, 2, 7) if simd == dispatch.available()[-1] else (3,):
        fastnorm.set_num_threads(threads)
        assert fastnorm.info()["threads"] == threads
        assert digest() == known_digest()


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
def test_small_jobs_in_quick_succession_use_helpers_which_then_sleep():
    """The calls write into one array. Freeing a result can take longer than a helper stays awake,
    and then the next call would not use it."""
    code = """
        import os, time, numpy as np, fastnorm
        tasks = lambda: set(os.listdir("/proc/self/task"))
        before, (other, X) = tasks(), np.random.default_rng(0).normal(size=(2, 1000, 50))
        expected, Z = fastnorm.standardize(X), np.empty_like(X)
        print(len(tasks() - before))
        for data in (other, X) * 10_000:
            fastnorm.standardize(data, out=Z)
        (helper,) = tasks() - before
        time.sleep(1)
        print(open(f"/proc/self/task/{helper}/stat").read().split()[2], (Z == expected).all())
    """
    assert run_python(code, FASTNORM_NUM_THREADS="2").split() == ["0", "S", "True"]


@pytest.mark.parametrize("threads", [2, 9])
def test_helpers_that_wake_late_or_not_at_all(rng, threads):
    fastnorm.set_num_threads(1)
    X = rng.normal(size=(6000, 25)).astype("f4")
    expected = fastnorm.standardize(X)
    fastnorm.set_num_threads(threads)
    for pause in rng.uniform(0, 1e-4, 1500):  # on both sides of their time awake
        end = time.perf_counter() + pause
        while time.perf_counter() < end:
            pass
        assert_same_bits(fastnorm.standardize(X), expected)


@linux_only
@pytest.mark.needs("torch")
@pytest.mark.parametrize(
    ("variable", "in_worker"), [("OMP_NUM_THREADS", "1"), ("FASTNORM_NUM_THREADS", "3")]
)
def test_a_loader_worker_defaults_to_one_thread(variable, in_worker):
    code = """
        import fastnorm, torch
        def count(_):
            return fastnorm.get_num_threads()
        def first(**options):
            return next(iter(torch.utils.data.DataLoader([0], collate_fn=count, **options)))
        asking = lambda _: fastnorm.set_num_threads(5)
        print(first(), first(num_workers=1), first(num_workers=1, worker_init_fn=asking))
    """
    assert run_python(code, **{variable: "3"}).split() == ["3", in_worker, "5"]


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


@uses_process_pool
def test_joblib_workers(rng):
    X = rng.normal(size=(40_000, 20))
    expected, scaler = fastnorm.fit_and_transform(X)
    calls = [fastnorm.standardize, scaler.transform]
    for Z in joblib.Parallel(n_jobs=2)(joblib.delayed(call)(X) for call in calls):
        np.testing.assert_allclose(Z, expected, atol=1e-14)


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
        press_ctrl_c()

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


@pytest.fixture
def on_timer():
    """Installs a handler that a signal calls for every millisecond."""

    def start(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)

    before = signal.getsignal(signal.SIGALRM)
    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


@linux_only
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("method", ["standard", "robust"])
def test_a_long_fit_hears_signals(rng, on_timer, threads, method):
    """Unless the job stops to listen, no handler runs between its start and its end."""
    fastnorm.set_num_threads(threads)
    column = rng.normal(size=2000)
    X, start, heard = np.broadcast_to(column, (100_000, 2000)), job.jobs_run(), []

    def third_time(number, frame):
        is_running = frame.f_code.co_name in ("fit_array", "_select_in_copies")
        if is_running and "job" in frame.f_locals and job.jobs_run() == start:
            heard.append(number)
            if len(heard) == 3:
                raise KeyboardInterrupt

    on_timer(third_time)
    with pytest.raises(KeyboardInterrupt):
        fastnorm.fit(X, axis=1, method=method)
    small = X[:200].T.copy()  # the pool is free again
    np.testing.assert_allclose(fastnorm.fit(small).center, column.mean(), rtol=1e-12)


@linux_only
def test_a_handler_may_fork_in_the_middle_of_a_fit():
    code = """
        import os, signal, numpy as np, fastnorm
        X = np.broadcast_to(np.arange(2000.0), (400_000, 2000))
        def fork(*_):
            if (child := os.fork()) == 0:
                os._exit(0)
            print(os.waitpid(child, 0)[1], fastnorm.fit(X[:100], axis=1).center[0])
        signal.signal(signal.SIGALRM, fork)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        print((fastnorm.fit(X, axis=1).center == 999.5).all())
    """
    assert sorted(run_python(code, FASTNORM_NUM_THREADS="2").split()) == ["0", "999.5", "True"]


def test_python_threads_skip_the_rest_after_an_error():
    fastnorm.set_num_threads(2)
    done = []

    def work(item):
        if item == 0:
            raise KeyboardInterrupt
        time.sleep(0.05)
        done.append(item)

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, range(400))
    assert len(done) < 200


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
