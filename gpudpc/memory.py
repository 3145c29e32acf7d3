"""The memory budget: read a limit, refuse what cannot fit, and leave the rest for tiles."""

import re
from numbers import Real
from typing import Any

from gpudpc.backend import Backend

LEAST_SCRATCH = 16 << 20  # bytes; smaller tiles would spend their time in Python
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse_limit(limit: Any) -> int | None:
    """Return the bytes in a number, or in text such as "4GB" (10^9 each) or "4GiB" (2^30 each)."""
    if limit is None:
        return None
    size = 0.0
    if isinstance(limit, str) and (match := _SIZE.fullmatch(limit)):
        size = float(match[1]) * (1024 if match[3] else 1000) ** _POWERS[(match[2] or "").lower()]
    elif isinstance(limit, Real) and not isinstance(limit, bool):
        size = float(limit)
    if not 1 <= size < float("inf"):
        raise ValueError(
            f"memory_limit must be None, a number of bytes, or text such as '4GB'; got {limit!r}."
        )
    return int(size)


class DoesNotFit(MemoryError, ValueError):
    """A job needs more memory than it may have. It is raised before that memory is taken."""


def require(backend: Backend, needed: int, what: str, remedy: str) -> None:
    """Refuse a job that needs more than the backend's budget."""
    if needed > backend.memory:
        raise DoesNotFit(
            f"{what} needs {needed:,} bytes ({needed / 1e9:.3g} GB) of memory, but "
            f"{backend.memory:,} bytes are available. {remedy}"
        )


def reserve(backend: Backend, held: int, what: str) -> None:
    """Set aside what a job holds throughout, so that only the rest goes to its tiles."""
    require(backend, held + LEAST_SCRATCH, what, "Raise memory_limit, or pass fewer rows.")
    backend.memory -= held
