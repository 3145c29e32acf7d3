"""The sections of `bench.gpu` that take times. Lines that start with "time" reach the summary."""

import statistics
import time
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np
from sklearn.metrics import adjusted_rand_score

import gpudpc
from bench import measure
from bench.gpu_checks import describe, fit, scaled
from bench.jobs import METHODS, K
from bench.workloads import WORKLOADS, blobs
from gpudpc import progress

PEER_TIME_LIMIT = 50
_SCORED_ROWS = 1_000_000


class Target(NamedTuple):
    method: str
    workload: str
    n: int
    d: int
    seconds: float  # on one H100
    neighbors: str = "auto"


TARGETS = [
    *(
        Target(method, "blobs", 10_000_000, d, 0.5)
        for d in (2, 3)
        for method in ("GraphDPC", "DPC", "FCDPC", "DCMDPC")
    ),
    Target("NGMM", "blobs", 1_000_000, 2, 2),
    Target("GraphDPC", "embeddings", 1_000_000, 128, 3, "exact"),
    Target("GraphDPC", "embeddings", 1_000_000, 128, 1, "approximate"),
    Target("GraphDPC", "embeddings", 1_280_000, 1024, 10, "approximate"),
    Target("GraphDPC", "blobs", 100_000_000, 2, 5),
]
PEERS = {
    ("blobs", 1_000_000, 2): ("Genie", "Lumbermark", "fast_hdbscan", "cuML HDBSCAN"),
    ("embeddings", 100_000, 128): ("EVoC", "cuML HDBSCAN"),
}


def _now():
    """Return the time, once the device has done all that it was asked."""
    import cupy

    cupy.cuda.runtime.deviceSynchronize()
    return time.perf_counter()


def _timed(call, *arguments, **options):
    """Return the median seconds of three calls after a warm-up, and the last result."""
    times = []
    for _ in range(4):
        result, start = None, _now()
        result = call(*arguments, **options)
        times.append(_now() - start)
    return statistics.median(times[1:]), result


def speed(scale):
    """Each target, with the time of its stages and kernels, and the floors under them."""
    made = None
    for method, workload, n, d, target, neighbors in TARGETS:
        if made != (made := (workload, n, d)):
            X, y = WORKLOADS[workload](scaled(n, scale), d)
            _print_times(f"floors for {workload} {describe(X)}", _floors(X))
        seconds, model = _timed(fit, method, X, neighbors=neighbors)
        ari = adjusted_rand_score(y[:_SCORED_ROWS], model.labels_[:_SCORED_ROWS])
        verdict = (
            "not judged at this scale" if scale != 1 else "met" if seconds <= target else "MISSED"
        )
        what = f"{method} {describe(X)}, {model.neighbors_}"
        print(f"time {what}: {seconds:.3f} s, ARI {ari:.4f}; target {target:g} s: {verdict}")
        yield model.recall_ >= 0.95, f"recall {model.recall_:.3f}, {what}"
        del model
        with _stage_times() as stages:
            fit(method, X, neighbors=neighbors)
        _print_times("stages", stages)
        with _kernel_times() as kernels:
            fit(method, X, neighbors=neighbors)
        _print_times("kernels", dict(kernels.most_common(12)))


def _floors(X):
    """Time the bare operations that no method can beat."""
    import cupy

    (n, d), times = X.shape, {}
    times["upload"], rows = _timed(cupy.asarray, X)
    keys = cupy.asarray(np.random.default_rng(0).integers(2**62, size=n))
    times["one sort"] = _timed(cupy.argsort, keys)[0]
    times["writing the neighbour lists"] = _timed(cupy.ones, (n, K, 3), np.int32)[0]
    times["downloading labels and density"] = _timed(cupy.ones((n, 3), np.int32).get)[0]
    if d > 3:
        from gpudpc.cuda.scan import half_products

        side = rows[:32768].astype(np.float16).view(np.int16)
        times["products of all pairs"] = _timed(half_products, side, side)[0] * (n / len(side)) ** 2
    elif n <= 20_000_000:
        times["gpudpc.knn, on the device"] = _timed(gpudpc.knn, rows, K, backend="gpu")[0]
    return times


def _print_times(title, times):
    print(
        f"  {title}:", *(f"    {s * 1000:10.2f} ms  {name}" for name, s in times.items()), sep="\n"
    )


@contextmanager
def _stage_times():
    """Stand in for the progress bar, which is told when each stage starts."""
    marks, times = [("checking", _now())], Counter()
    bar = SimpleNamespace(
        n=0, update=lambda _: None, set_description=lambda name: marks.append((name, _now()))
    )
    with mock.patch.object(progress, "_bar", SimpleNamespace(get=lambda: bar)):
        yield times
    for (name, start), (_, end) in pairwise([*marks, ("", _now())]):
        times[name] += end - start


@contextmanager
def _kernel_times():
    """Wait for the device around every launch, and add up the time by kernel."""
    from gpudpc.cuda import launcher

    times, find = Counter(), launcher._function

    def timing(device, kernel, options):
        def run(*arguments):
            start = _now()
            find(device, kernel, options)(*arguments)
            times[kernel] += _now() - start

        return run

    start = _now()
    with mock.patch.object(launcher, "_function", timing):
        yield times
    times["(CuPy's own kernels, and the host)"] = _now() - start - times.total()


def peers(scale):
    """GraphDPC beside the peers that are installed, and beside itself on the CPU."""
    for (workload, n, d), names in PEERS.items():
        for job, backend in (
            ("GraphDPC", "gpu"),
            *((name, "cpu") for name in ("GraphDPC", *names)),
        ):
            case = measure.Case(job, workload, scaled(n, scale), d, backend)
            with mock.patch.object(measure, "TIME_LIMIT", PEER_TIME_LIMIT):
                result = measure.measure(case)
            what = f"{job}{f' ({backend})' * (job == 'GraphDPC')}, {workload} {case.n:,} x {d}"
            print(
                f"time {what}:", result.problem or f"{result.seconds:.3f} s, ARI {result.ari:.4f}"
            )
            if backend == "gpu":
                yield result.problem is None, f"{what} ran"


def crossover(scale):
    """The size from which the GPU is faster than the CPU, both warm."""
    for d, largest in ((2, 1_000_000), (128, 100_000)):
        sizes = sorted({scaled(largest / 10 ** (step / 2), scale) for step in range(8)})
        for method in METHODS:
            slower_at = 0
            for n in sizes:
                X, _ = blobs(n, d)
                (gpu, ours), (cpu, theirs) = (_timed(fit, method, X, on) for on in ("gpu", "cpu"))
                print(f"  {method} {describe(X)}: GPU {gpu:.4f} s, CPU {cpu:.4f} s")
                if gpu >= cpu:
                    slower_at = n
                elif 5 * gpu < cpu:
                    break
            faster_from = next(
                (f"from {n:,} rows" for n in sizes if n > slower_at), "at no size tried"
            )
            print(f"time {method}, {d} columns: the GPU is faster {faster_from}")
            ari = adjusted_rand_score(ours.labels_, theirs.labels_)
            yield ari >= 0.999, f"ARI {ari:.6f} against the CPU, {method} {describe(X)}"
