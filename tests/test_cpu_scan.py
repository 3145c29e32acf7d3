"""What the CPU scan's exactness and speed rest on: its rounding bound, on each processor."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from numpy.testing import assert_allclose

from cpu_fallback import scan
from cpu_fallback.rounding import round_rows, rounding_share
from gpudpc.backend.switch import open_backend
from tests.test_backend import squared_distances
from tests.test_backend_search import SHAPES, check_scan

CPU = open_backend("cpu")
share_of = rounding_share.py_func  # Python cannot call a compiled helper


def rounded(rows):
    """Return the rows as the scan sees them, and its value for half of their squared lengths."""
    n, d = rows.shape
    leaves, terms = round_rows(rows, np.arange(n, dtype=np.int32), np.zeros(d), 1.0, n // 16)
    whole = leaves.transpose(0, 2, 1).copy().view(np.int16).reshape(n, -1)
    units, halves = terms.transpose(1, 0, 2).reshape(2, n).astype(float)
    assert not whole[:, d:].any()
    return whole[:, :d] * units[:, None], halves


@pytest.mark.parametrize("d", [1, 2, 13, 64, 1001])
def test_rounding_moves_a_row_by_at_most_its_share(d):
    rng = np.random.default_rng(0)
    rows = rng.standard_t(2, (64, d)) * 10 ** rng.uniform(-9, 9, (64, 1))
    # The worst case: all values but one lie halfway between two whole units.
    rows[0] = 0.5
    rows[0, 0] = np.sqrt(32000**2 - (d - 1) / 4)
    seen, halves = rounded(rows)
    shares = np.linalg.norm(seen - rows, axis=1) / np.linalg.norm(rows, axis=1)
    assert shares.max() <= share_of(d) / 1.01
    assert shares[0] >= 0.97 * share_of(d - 1)
    assert_allclose(halves, (seen**2).sum(axis=1) / 2, 2.0**-21)


@pytest.mark.parametrize("d", [13, 200])
@pytest.mark.parametrize("spread", [1e-3, 1e-4, 1e-5, 1e-6])
def test_distances_that_differ_by_less_than_rounding_are_ranked_exactly(d, spread):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(400, d))
    points *= (1 + spread * rng.random((400, 1))) / np.linalg.norm(points, axis=1, keepdims=True)
    points[::9] *= spread  # these are at nearly one distance from all the rest
    check_scan(CPU, rng, points, 50, 200)


@pytest.mark.parametrize("scale", [1e-170, 1e-155, 1e-40, 1e40, 1e150])
@pytest.mark.parametrize("shape", ["normal", "ties", "line"])
def test_scales_beyond_float32(shape, scale):
    rng = np.random.default_rng(2)
    check_scan(CPU, rng, SHAPES[shape](rng, 200, 15) * scale, 4, 150)


@pytest.mark.parametrize("factor", [1e-30, 1e-16, 1e18, 1e30])
@pytest.mark.parametrize("place", [0, 7, 100, 199])
def test_rows_too_long_or_short_to_round(factor, place):
    rng = np.random.default_rng(3)
    points = rng.normal(size=(200, 15))
    points[place :: 2 if factor < 1 else 60] *= factor
    check_scan(CPU, rng, points, 4, 200)


@pytest.mark.parametrize("shape", ["normal", "offset", "tiny", "huge"])
def test_the_bound_rules_out_nearly_all_pairs(shape):
    points = SHAPES[shape](np.random.default_rng(4), 1024, 33)
    points = (points - points[512]) * scan._scale.py_func(points)
    seen, _ = rounded(points)
    norms, share = (seen**2).sum(axis=1), share_of(33)
    fifth = np.sort(squared_distances(points, points), axis=1)[:, 5]
    bounds = [scan._widen.py_func(*pair, share) for pair in zip(fifth, norms, strict=True)]
    passing = (squared_distances(seen, seen) <= np.array(bounds)[:, None]).sum(axis=1)
    assert passing.min() >= 6
    assert np.median(passing) <= 7


@pytest.mark.parametrize("features", ["", "+avx2,+fma"], ids=["plain", "AVX2"])
def test_other_processors_get_the_same_neighbours(features):
    host = get_host_cpu_features()
    if not host.get("avx512bw" if features else "avx2"):
        pytest.skip("this processor runs that form of the products in every test, or cannot run it")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    code = (
        "from tests.test_cpu_scan import *; rng = np.random.default_rng(5)\n"
        "for shape in SHAPES.values(): check_scan(CPU, rng, shape(rng, 300, 27), 5, 200)"
    )
    root = Path(__file__).parent.parent
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, cwd=root, check=True)
