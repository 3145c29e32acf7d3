"""Run independent pieces of work on threads.

Numba's own parallel loops break after a fork or under several Python threads. Plain threads, which
each process starts for itself, have neither problem.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_PIECES_PER_THREAD = 8  # enough to even out unequal pieces
_MOST_GRAINS = 64  # keeps a piece short, so that Ctrl-C is heard
_MOST_THREADS = 1024
_thread = threading.local()


@cache
def _spare_threads(process: int) -> ThreadPoolExecutor:
    """Threads start when none is idle, and then stay: starting one takes half a millisecond."""
    return ThreadPoolExecutor(_MOST_THREADS, "gpudpc")


class Pool:
    """A number of threads, and where to report their progress."""

    def __init__(self, n_threads: int, advance: Callable[[float], None]) -> None:
        self.n_threads = n_threads
        self._advance = advance

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function(item)` for each item, in order. A nested call stays on its thread."""
        if len(items) < 2 or getattr(_thread, "busy", False):
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        waiting, failures = deque(enumerate(items)), {}

        def work(advance: Callable[[float], None] | None) -> None:
            _thread.busy, place = True, -1
            try:
                while waiting:
                    try:
                        place, item = waiting.popleft()
                    except IndexError:  # another thread took the last
                        break
                    results[place] = function(item)
                    if advance:
                        advance((place + 1) / len(items))
            except BaseException as error:
                failures[place if isinstance(error, Exception) else -1] = error
                waiting.clear()
            finally:
                _thread.busy = False

        # The caller works too: waking it for each result would cost a small job a third more.
        n_others, job = min(self.n_threads, len(items)) - 1, [work]
        others = [_spare_threads(os.getpid()).submit(lambda: job[0](None)) for _ in range(n_others)]
        work(self._advance)
        wait([other for other in others if not other.cancel()])
        job.clear()  # a cancelled call stays queued on busy cores, and must hold no array
        if failures:
            raise failures[min(failures)]  # an interrupt, or else the first item's error
        return results

    def watch(self, call: Callable[[], Result], stop: Callable[[], None]) -> Result:
        """Make a long call on another thread, so that this one hears Ctrl-C and can `stop` it."""
        running = _spare_threads(os.getpid()).submit(copy_context().run, call)
        try:
            return running.result()
        except KeyboardInterrupt:
            stop()
            wait([running])
            raise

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


SERIAL = Pool(1, lambda _: None)
