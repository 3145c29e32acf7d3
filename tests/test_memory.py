"""`memory_limit`: the peak stays under it, the labels stay the same, and too little is refused."""

import re
import tracemalloc

import numpy as np
import pytest

import gpudpc
from bench.workloads import blobs, embeddings
from gpudpc.memory import parse_limit

METHODS = ["GraphDPC", "NGMM", "DPC", "FCDPC", "DCMDPC"]


def bytes_needed(model, X):
    with pytest.raises(MemoryError, match="memory_limit") as refusal:
        model.set_params(memory_limit="1MB").fit(X)
    return int(re.search(r"needs ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))


def traced_peak(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("X", "neighbors"),
    [
        (blobs(60_000, 2)[0], "auto"),
        (embeddings(3000, 96)[0], "exact"),
        (embeddings(3000, 96)[0], "approximate"),
        (embeddings(6000, 200)[0], "approximate"),
    ],
    ids=["tree", "tiles", "cells", "sketches"],
)
def test_the_bytes_named_in_a_refusal_are_enough(method, X, neighbors):
    check_least_limit(getattr(gpudpc, method)(backend="cpu", neighbors=neighbors), X)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (gpudpc.DPC(), (600, 3072)),
        (gpudpc.DPC(quantile=0.02), (600, 3072)),
        (gpudpc.FCDPC(), (600, 3072)),
        (gpudpc.DCMDPC(), (600, 3072)),
        (gpudpc.GraphDPC(neighbors="approximate"), (600, 6000)),
        (gpudpc.GraphDPC(), (200, 30_000)),
    ],
    ids=str,
)
def test_the_limit_holds_on_very_wide_rows(model, shape):
    X = np.random.default_rng(0).standard_normal(shape, np.float32)
    check_least_limit(model.set_params(backend="cpu", n_jobs=2), X)


def check_least_limit(model, X):
    expected = model.fit_predict(X)
    limit = bytes_needed(model, X)
    labels, peak = traced_peak(lambda: model.set_params(memory_limit=limit).fit_predict(X))
    assert peak < limit
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_memory_mapped_file_is_copied_once(tmp_path, metric):
    np.save(tmp_path / "X.npy", embeddings(4000, 3072)[0])
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = gpudpc.GraphDPC(backend="cpu", metric=metric, neighbors="approximate")
    model.fit(X[:200])
    model.set_params(memory_limit=bytes_needed(model, X))
    assert traced_peak(lambda: model.fit(X))[1] < min(1.9 * X.nbytes, model.memory_limit)


@pytest.mark.parametrize("neighbors", ["exact", "approximate"])
def test_input_larger_than_the_budget_streams_through_the_gpu(gpu, neighbors, monkeypatch):
    monkeypatch.setattr("gpudpc.memory.LEAST_SCRATCH", 1 << 17)
    X = embeddings(150, 2048)[0]
    model = gpudpc.GraphDPC(backend="gpu", neighbors=neighbors, memory_limit=X.nbytes - 1).fit(X)
    assert isinstance(model._fitted().index.points, np.ndarray)
    expected = gpudpc.GraphDPC(backend="cpu", neighbors=neighbors).fit(X)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.predict(X[:9]), expected.labels_[:9])


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("4GB", 4 * 10**9), ("1.5 gib", 3 << 29), ("200M", 2 * 10**8), ("123", 123), (2e9, 2 * 10**9)],
)
def test_limits_are_read_as_people_write_them(limit, expected):
    assert parse_limit(limit) == expected


@pytest.mark.parametrize("limit", ["lots", "4 GG", "-1GB", 0, True, float("nan"), [1]])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(ValueError, match="memory_limit"):
        parse_limit(limit)
