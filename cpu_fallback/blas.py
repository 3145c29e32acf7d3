"""Hold BLAS to one thread while our own threads each run matrix products."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: list[Any] = []  # the limit is per process: only the first holder saw the user's setting


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS until the last of the overlapping callers is done."""
    with _lock:
        _holders.append(None if _holders else _libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (limit := _holders.pop()) is not None:
                limit.restore_original_limits()
