import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import whichk
from tests import datasets
from whichk import _threads
from whichk._threads import parallel_map, serial_blas

ROWS = datasets.around(6 * np.eye(5, 40), 5000)[0]
needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


def fingerprint(method):
    if method == "fuzzy":
        return whichk.FuzzyCMeans(5, m=1.3).fit(ROWS).cluster_centers_.tobytes()
    result = whichk.find_k(ROWS, method, k=None if method == "auto" else range(1, 8), sample=3000)
    return result.labels.tobytes(), result.firmness.tobytes(), repr(result.criteria)


@pytest.mark.parametrize("method", ["fuzzy", "elbow", "auto"])
def test_every_bit_is_the_same_on_any_number_of_threads(method):
    outcomes = set()
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            outcomes.add(fingerprint(method))
    assert len(outcomes) == 1


def test_two_tasks_run_at_once():
    meeting = threading.Barrier(2, timeout=20)
    with threadpool_limits(2):
        assert sorted(parallel_map(lambda _: meeting.wait(), range(2))) == [0, 1]


def test_concurrent_callers_agree_and_leave_blas_as_it_was():
    expected = fingerprint("fuzzy")
    with threadpool_limits(2), ThreadPoolExecutor(3) as callers:
        before = threadpool_info()
        assert set(callers.map(fingerprint, ["fuzzy"] * 3)) == {expected}
        assert threadpool_info() == before


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def three_threads():
    """As in a fresh process on three cores: no thread is inside `threadpool_limits`."""
    _threads._blas_libraries()  # loads SciPy's
    with ThreadPoolExecutor(1) as short_lived:
        limits = short_lived.submit(threadpool_limits, 3, "blas").result()
    yield
    with limits:  # on leaving, it puts the counts back and gives up its control
        pass


@contextmanager
def paused_call(thread):
    """A `find_k` that is under way on this one-thread executor, and a function that lets it finish."""
    started, go_on = threading.Event(), threading.Event()

    def waiting(rows, k):
        started.set()
        assert go_on.wait(60)
        return np.arange(len(rows)) % k

    def finish():
        go_on.set()
        call.result()

    call = thread.submit(whichk.find_k, ROWS[:60], "silhouette", k=2, clusterer=waiting)
    try:
        assert started.wait(60)
        yield finish
    finally:
        finish()


def count_under_limit(limit):
    with threadpool_limits(limit):
        return blas_threads()


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_overlapping_calls_leave_blas_and_its_controls_as_they_were(three_threads, first_to_end):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        with paused_call(one) as finish_one, paused_call(other) as finish_other:
            (finish_one, finish_other)[first_to_end]()
            assert blas_threads() == {1}

        assert blas_threads() == {3}
        assert count_under_limit(2) == {2}
        assert [thread.submit(count_under_limit, 2).result() for thread in (one, other)] == [{2}, {2}]


def test_a_call_leaves_other_threads_free_to_set_limits(three_threads):
    with ThreadPoolExecutor(1) as thread:
        with paused_call(thread):
            assert count_under_limit(2) == {2}
        assert blas_threads() == {3}


@pytest.mark.parametrize("limit", [1, 2])
def test_a_limit_that_ends_during_a_call_does_not_come_back(three_threads, limit):
    with ThreadPoolExecutor(1) as thread, ExitStack() as calls, threadpool_limits(limit):
        calls.enter_context(paused_call(thread))
        assert blas_threads() == {1}
    assert blas_threads() == {3}


def test_a_blas_with_a_count_for_each_thread_is_limited_and_restored_in_each(monkeypatch):
    class LikeMKL(threading.local):
        internal_api, count = "mkl", 2

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    def count_in_task(_):
        meeting.wait()
        return library.count

    def call(_):
        with serial_blas():
            inside = count_in_task(None)
        return inside, library.count

    library, meeting = LikeMKL(), threading.Barrier(2, timeout=20)
    monkeypatch.setattr(_threads, "_blas_libraries", lambda: [library])

    assert parallel_map(count_in_task, range(2)) == [1, 1]
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(call, range(2))) == [(1, 2), (1, 2)]


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_call_has_its_blas_back(three_threads):
    with (
        ThreadPoolExecutor(1) as thread,
        paused_call(thread),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        assert pool.apply_async(blas_threads).get(timeout=60) == {3}


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_go_on():
    expected = fingerprint("fuzzy")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, ["fuzzy"]).get(timeout=60) == expected


def test_an_error_in_a_task_reaches_the_caller():
    with threadpool_limits(2), pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / item, range(-20, 20))
