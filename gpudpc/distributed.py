"""Spread an index's searches over the workers of a Dask cluster.

Every worker rebuilds the index from the same arrays, with the same positions, and answers a share
of the queries on its own GPU or CPU. The arrays enter the cluster as the result of a task, not by
`scatter`, so that Dask can make them again when a worker stops.
"""

from __future__ import annotations

import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gpudpc import memory, progress
from gpudpc.backend import Array, Profile
from gpudpc.backend.switch import open_backend
from gpudpc.index import Index, Neighbors
from gpudpc.index.base import Effort, Filter
from gpudpc.rows import all_on_host, to_numpy
from gpudpc.training import reopen_index

_TASKS_PER_THREAD = 4
_FEWEST_QUERIES = 256  # to a task
_WORKER_WAIT = 60  # seconds
_restoring = threading.Lock()


def address_of(client: Any) -> str | None:
    """Return the scheduler's address of a Dask client; an address or None stays as it is."""
    if client is None or isinstance(client, str):
        return client
    if (address := getattr(getattr(client, "scheduler", None), "address", None)) is None:
        raise ValueError(
            f"client must be an open dask.distributed.Client or an address; got {client!r}."
        )
    return str(address)


@contextmanager
def spread(index: Index, client: Any, backend: str, memory_limit: Any) -> Iterator[Index]:
    """Yield an index that searches on the cluster, or the same one if there is no client.

    Precomputed distances leave no search worth sending.
    """
    if client is None or index.dimension is None:
        yield index
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise RuntimeError("A client needs Dask: install gpudpc with its 'dask' extra.") from error
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(Client(client, set_as_default=False))
        client.wait_for_workers(1, timeout=_WORKER_WAIT)
        layout = all_on_host(index.layout())
        shared = _enter(client, _SharedIndex(layout, backend, memory.parse_limit(memory_limit)))
        stack.callback(shared.release)
        yield _SpreadIndex(index, client, shared)


class _SharedIndex:
    """Travels as host arrays, and becomes an index on the first task of each worker."""

    def __init__(self, layout: dict[str, Any], backend: str, limit: int | None) -> None:
        self.parts = (layout, backend, limit)
        self._index: Index | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _SharedIndex, self.parts

    def __sizeof__(self) -> int:
        return int(self.parts[0]["points"].nbytes)  # Dask plans memory and transfers by this

    def index(self) -> Index:
        from distributed import get_worker

        with _restoring:
            if self._index is None:
                layout, name, limit = self.parts
                backend = open_backend(name, n_jobs=1)  # Dask runs one task on each thread
                backend.memory = (limit or backend.memory) // get_worker().state.nthreads
                self._index = reopen_index(backend, layout, 0)
            return self._index


def _identity(value: Any) -> Any:
    return value


def _enter(client: Any, value: Any) -> Any:
    """Send a value to the cluster once, as the result of a task."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_identity, value, key=f"gpudpc-{uuid.uuid4().hex}")


def _answer(shared: _SharedIndex, name: str, common: dict[str, Any], own: dict[str, Any]) -> Any:
    """Run one search on a worker. Arrays may arrive read-only, so its own are copied."""
    index = shared.index()
    arguments = {
        key: index.backend.asarray(value.copy()) if hasattr(value, "shape") else value
        for key, value in (common | own).items()
    }
    if "keys" in arguments:
        arguments["allowed"] = Filter(*(arguments.pop(key) for key in Filter._fields))
    found = getattr(index, name)(**arguments)
    return [to_numpy(part) for part in (found if isinstance(found, tuple) else [found])]


class _SpreadIndex(Index):
    """Sends the searches over all points to the cluster, and leaves small reads to `local`."""

    def __init__(self, local: Index, client: Any, shared: Any) -> None:
        super().__init__(local.backend, local.ids, local.dimension)
        self._local, self._client, self._shared = local, client, shared

    def _gather(self, name: str, common: dict[str, Any], own: dict[str, Array]) -> list[Array]:
        """Call a search of the index for shares of the queries; `own` has a value for each."""
        from distributed import as_completed

        client, backend, m = self._client, self.backend, len(own["own"])
        own = {key: backend.to_host(value) for key, value in own.items()}
        sent = _enter(client, all_on_host(common))
        n_tasks = _TASKS_PER_THREAD * max(1, sum(client.nthreads().values()))
        step = max(_FEWEST_QUERIES, -(-m // n_tasks))
        starts = {}
        for start in range(0, m, step):
            share = _enter(client, {key: value[start : start + step] for key, value in own.items()})
            starts[client.submit(_answer, self._shared, name, sent, share, pure=False)] = start
        found: list[Array] = []
        try:
            for done, future in enumerate(as_completed(list(starts), loop=client.loop), 1):
                parts = future.result()
                found = found or [backend.xp.empty((m, *p.shape[1:]), p.dtype) for p in parts]
                for whole, part in zip(found, parts, strict=True):
                    whole[starts[future] : starts[future] + step] = backend.asarray(part)
                progress.advance(done / len(starts))
        finally:
            client.cancel([sent, *starts])
        return found

    def _knn(self, own: Array, k: int, effort: Effort) -> Neighbors:
        if len(own) <= _FEWEST_QUERIES:
            return self._local._knn(own, k, effort)
        return Neighbors(*self._gather("_knn", {"k": k, "effort": effort}, {"own": own}))

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        if len(own) <= _FEWEST_QUERIES:
            return self._local._search(own, k, radius, allowed)
        common = {"k": k, "radius": radius, "ties": allowed.ties, "keys": allowed.keys}
        ranges = {"own": own, "low": allowed.low, "high": allowed.high}
        return Neighbors(*self._gather("_search", common, ranges))

    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        if len(own) <= _FEWEST_QUERIES:
            return self._local._radius_sum(own, weights, reach, profile, radius)
        common = {"weights": weights, "reach": reach, "profile": profile, "radius": radius}
        return self._gather("_radius_sum", common, {"own": own})[0]

    def _effort(self, k: int) -> tuple[Effort, Callable[[Neighbors], None]]:
        return self._local._effort(k)

    def layout(self) -> dict[str, Any]:
        return self._local.layout()

    def within(self, queries: Array, radius: float) -> Iterator[tuple[Array, Array, Array]]:
        return self._local.within(queries, radius)

    def distances(self, rows: Array, columns: Array) -> Array:
        return self._local.distances(rows, columns)

    def pair_distances(self, first: Array, second: Array) -> Array:
        return self._local.pair_distances(first, second)

    def query(self, rows: Array, k: int) -> Neighbors:
        return self._local.query(rows, k)
