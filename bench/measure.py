"""Time one job on one workload, in a process of its own so that peaks and caches do not mix."""

import json
import re
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.workloads import WORKLOADS

WARM_UP_ROWS = 3000
REPEATS = 3
LEAST_SECONDS, MOST_SECONDS = 0.5, 18  # of timed runs: short ones repeat more, long ones less
ONE_RUN_SECONDS = 25  # a longer run is not repeated: its warm-up no longer counts
TIME_LIMIT = 300


class Case(NamedTuple):
    job: str
    workload: str
    n: int
    d: int
    backend: str = "cpu"


class Result(NamedTuple):
    seconds: float | None = None
    megabytes: float | None = None  # peak above the input, on the host; Linux only
    ari: float | None = None
    recall: float | None = None
    problem: str | None = None


def measure(case: Case) -> Result:
    """Run a case in a new process."""
    command = [sys.executable, "-m", "bench.measure", json.dumps(case)]
    try:
        run = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        return Result(problem=f"over {TIME_LIMIT} s")
    if run.returncode:
        return Result(problem=(run.stderr.strip().splitlines() or ["killed"])[-1])
    return Result(*json.loads(run.stdout.splitlines()[-1]))


def peak_megabytes(call):
    """Return a call's result, and how far it raised this process's resident memory."""
    status = Path("/proc/self/status")
    if not status.exists():
        return call(), None

    def read(field):
        return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6

    Path("/proc/self/clear_refs").write_text("5")  # resets the recorded peak
    before = read("VmRSS")
    return call(), read("VmHWM") - before


def _is_enough(times: list[float]) -> bool:
    """Say whether to stop. The first run is the warm-up, unless it is the only one."""
    if len(times) == 1:
        return times[0] > ONE_RUN_SECONDS
    return sum(times[1:]) > (LEAST_SECONDS if len(times) > REPEATS else MOST_SECONDS)


def _run(case: Case) -> Result:
    from sklearn.metrics import adjusted_rand_score

    from bench.jobs import COMMANDS, JOBS

    X, y = WORKLOADS[case.workload](case.n, case.d)
    if "Dask" not in case.job:
        JOBS[case.job](X[:WARM_UP_ROWS].copy(), case.backend)()
    call, times, peak = JOBS[case.job](X, case.backend), [], None
    while not _is_enough(times):
        found = None  # frees the last result first
        start = time.perf_counter()
        found, peak = (call(), peak) if times else peak_megabytes(call)
        times.append(time.perf_counter() - start)
    labels = getattr(found, "labels_", found)
    return Result(
        statistics.median(times[1:] or times),
        None if case.job in COMMANDS else peak,
        adjusted_rand_score(y, labels) if isinstance(labels, np.ndarray) else None,
        found.recall_ if getattr(found, "neighbors_", None) == "approximate" else None,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(_run(Case(*json.loads(sys.argv[1])))))
