"""One progress bar on standard error, named after the current stage of the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_bar: ContextVar[Any] = ContextVar("gpudpc_progress", default=None)


@contextmanager
def shown(verbose: bool) -> Iterator[None]:
    """Show the stages that run inside this block, if `verbose`."""
    if not verbose:
        yield
        return
    from tqdm import tqdm

    with tqdm(total=1, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)


def stage(name: str) -> None:
    """Start a stage, which lasts until the next one starts."""
    if (bar := _bar.get()) is not None:
        bar.n = 0
        bar.set_description(name)


def advance(fraction: float) -> None:
    """Report how much of the current step is done."""
    if (bar := _bar.get()) is not None:
        bar.update(fraction - bar.n)
