"""Which cases each section of the benchmark runs."""

from typing import NamedTuple

from bench.jobs import ACTIONS, COMMANDS, FUNCTIONS, METHODS
from bench.measure import Case

QUICK_VALUES = 300_000  # rows times columns of the largest input in quick mode


class Race(NamedTuple):
    """Our jobs beside peers on one input, and how many times faster than the best we aim to be."""

    jobs: tuple[str, ...]
    peers: tuple[str, ...]
    workload: str
    n: int
    d: int
    target: float | None

    def case(self, job: str, backend: str = "cpu") -> Case:
        return Case(job, self.workload, self.n, self.d, backend)


_TREES = ("Genie", "Lumbermark")
RACES = [
    Race(("GraphDPC",), _TREES, "blobs", 10_000, 2, 2),
    Race(("GraphDPC",), (*_TREES, "fast_hdbscan"), "blobs", 1_000_000, 2, 2),
    Race(("GraphDPC",), _TREES, "blobs", 1_000_000, 3, 2),
    Race(("GraphDPC",), _TREES, "blobs", 200_000, 8, 2),
    Race(("GraphDPC",), ("EVoC",), "embeddings", 100_000, 128, 2),
    Race(("GraphDPC",), ("GraphDPC, exact",), "embeddings", 100_000, 128, None),
    Race(("DPC", "FCDPC"), ("pydpc",), "blobs", 10_000, 2, 50),
    Race(("DPC", "FCDPC", "DCMDPC"), _TREES, "blobs", 1_000_000, 2, 1.5),
    Race(("NGMM",), ("dense NGMM",), "blobs", 10_000, 2, 100),
    Race(("NGMM",), ("fast_hdbscan",), "blobs", 1_000_000, 2, 1),
    Race(("knn",), ("quitefastmst",), "blobs", 1_000_000, 2, 1),
    Race(("knn",), ("FAISS", "PyNNDescent"), "embeddings", 100_000, 128, 1),
    Race(("predict",), ("GraphDPC",), "blobs", 1_000_000, 2, 1),
    Race(("recut",), ("GraphDPC",), "blobs", 1_000_000, 2, 10),
    Race(("2 Dask workers",), ("1 Dask worker",), "embeddings", 60_000, 128, None),
]

_ALL_JOBS = (*METHODS, *FUNCTIONS, *ACTIONS, *COMMANDS)
_WIDTHS = [
    *(("blobs", 100_000, d) for d in (3, 8, 32)),
    *(("embeddings", 100_000, d) for d in (128, 768)),
]
_AWKWARD = ("thin", "heavy_tails", "duplicates", "sorted_rows", "outlier")

# Each grid is jobs by inputs, an input being (workload, rows, columns).
GRIDS = {
    "rows": ((*_ALL_JOBS, "Genie"), [("blobs", 10**power, 2) for power in range(3, 7)]),
    "columns": ((*_ALL_JOBS, "EVoC"), _WIDTHS),
    "awkward": ((*METHODS, "knn", "Genie"), [(name, 1_000_000, 2) for name in _AWKWARD]),
}
# Each is timed beside a tenth of its rows, and may take so many times as long.
GROWTHS = {
    **{Case(job, "blobs", 10_000_000, 2): 15 if job == "NGMM" else 13 for job in _ALL_JOBS},
    Case("GraphDPC", "blobs", 20_000_000, 2): 13,
    Case("GraphDPC", "embeddings", 1_000_000, 128): 15,
}
SECTIONS = ("races", *GRIDS, "growth")


def shrunk(case: Case) -> Case:
    """Return the case that stands in for this one in quick mode."""
    most = 3000 if case.job in ("pydpc", "dense NGMM") or case.n == 10_000 else QUICK_VALUES
    return case._replace(n=min(case.n, most, max(3000, QUICK_VALUES // case.d)))
