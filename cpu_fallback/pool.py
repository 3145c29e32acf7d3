"""Run independent pieces of work on threads.

Numba's own parallel loops break after a fork or under several Python threads. Threads that live
for one call have neither problem.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_PIECES_PER_THREAD = 8  # enough to even out unequal pieces
_MOST_GRAINS = 64  # keeps a piece short, so that Ctrl-C is heard
_worker = threading.local()


class Pool:
    """A number of threads, and where to report their progress."""

    def __init__(self, n_threads: int, advance: Callable[[float], None]) -> None:
        self.n_threads = n_threads
        self._advance = advance

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function(item)` for each item, in order. A nested call stays on its thread."""
        if len(items) < 2 or hasattr(_worker, "active"):
            return [function(item) for item in items]
        executor = ThreadPoolExecutor(self.n_threads, initializer=_mark_worker)
        try:
            results = []
            for result in executor.map(function, items):
                results.append(result)
                self._advance(len(results) / len(items))
            return results
        finally:
            executor.shutdown(cancel_futures=True)

    def run(
        self, kernel: Callable[..., Result], n_items: int, grain: int, *args: Any
    ) -> list[Result]:
        """Call `kernel(start, stop, *args)` over consecutive ranges that cover `n_items`.

        `grain` is the fewest items worth a thread: about half a millisecond of work. The ranges
        depend on the number of threads, so no result may depend on them.
        """
        even = -(-n_items // (self.n_threads * _PIECES_PER_THREAD))
        step = min(max(even, grain), grain * _MOST_GRAINS)
        return self.map(
            lambda start: kernel(start, min(start + step, n_items), *args), range(0, n_items, step)
        )


def _mark_worker() -> None:
    _worker.active = True
