"""The CPU backend's threads: order, errors and Ctrl-C."""

import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cpu_fallback.pool import Pool

POOL = Pool(3, lambda _: None)


def test_results_keep_their_order_also_in_a_nested_map():
    found = POOL.map(lambda i: POOL.map(lambda j: 10 * i + j, range(3)), range(40))
    assert found == [[10 * i + j for j in range(3)] for i in range(40)]


def test_the_first_failing_item_gives_the_error():
    def fail(i):
        time.sleep(0.05 * (i == 0))
        raise ValueError(f"item {i}")

    with pytest.raises(ValueError, match="item 0"):
        POOL.map(fail, range(9))


def test_a_call_that_never_started_keeps_no_array_alive(monkeypatch):
    with ThreadPoolExecutor(1) as threads:
        monkeypatch.setattr("cpu_fallback.pool._spare_threads", lambda _: threads)
        threads.submit((free := threading.Event()).wait)
        tile = np.arange(5)
        left = weakref.ref(tile)
        POOL.map(tile.take, range(5))
        del tile
        is_freed = left() is None
        free.set()
    assert is_freed


def test_ctrl_c_stops_a_watched_call():
    stopped, heard = threading.Event(), []

    def long_call():
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        heard.append(stopped.wait(20))

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            POOL.watch(long_call, stopped.set)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert heard == [True]
