"""The GPU's scan is exact by the contract suite. Here: its rounding bound also rules pairs out."""

import numpy as np
import pytest

from tests.test_backend_search import SHAPES, check_scan, new_search, upload


@pytest.mark.parametrize("d", [16, 128])
@pytest.mark.parametrize("shape", ["normal", "offset", "tiny", "huge", "outlier"])
def test_few_pairs_need_an_exact_distance(gpu, monkeypatch, shape, d):
    from gpudpc.cuda import scan

    launch, counts = scan.launch, []

    def counting(kernel, n_threads, *arguments):
        if kernel == "scan.chunk_nearest":
            scores, _, limits = map(gpu.to_host, arguments[:3])
            counts.append((scores[:, : len(limits)] <= limits).sum(axis=0))
        launch(kernel, n_threads, *arguments)

    monkeypatch.setattr(scan, "launch", counting)
    rng = np.random.default_rng(0)
    search = upload(gpu, new_search(rng, SHAPES[shape](rng, 2048, d), 10, "all"))
    gpu.scan(search, search.own, search.queries, 0)
    assert np.sort(counts[0])[:-1].mean() < 20  # of 2048; the query and its neighbours make 11


@pytest.mark.parametrize("seed", range(12))
def test_near_ties_at_every_scale_are_not_ruled_out(gpu, seed):
    """Clumps whose inner distances are close to each of the rounding errors in turn."""
    rng = np.random.default_rng(seed)
    d = int(rng.integers(1, 60))
    centres = rng.normal(size=(4, d)) * rng.choice([1, 1, 30, 1000], (4, 1))
    points = centres[rng.integers(4, size=400)] + rng.normal(size=(400, d)) * 2.0 ** -(seed + 2)
    check_scan(gpu, rng, points * 10.0 ** rng.uniform(-100, 100), int(rng.integers(1, 6)), 250)


@pytest.mark.parametrize(("side", "d"), [(30, 1), (12, 2), (6, 3)])
def test_ties_that_rounding_to_half_would_break_are_not_ruled_out(gpu, side, d):
    rng = np.random.default_rng(0)
    lattice = np.indices((side,) * d).reshape(d, -1).T * np.pi
    check_scan(gpu, rng, lattice + rng.normal(size=lattice.shape) * 1e-9, 1, 1000)


@pytest.mark.parametrize("size", [1e-170, 1e-158, 1e154, 1e300])
def test_squares_that_underflow_or_overflow_follow_the_definition(gpu, size):
    rng = np.random.default_rng(0)
    with np.errstate(over="ignore"):
        check_scan(gpu, rng, rng.normal(size=(100, 5)) * size, 3, 60)
