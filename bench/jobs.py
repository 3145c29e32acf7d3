"""What can be timed. A job takes the rows and a backend, prepares, and returns the call to time.

That call returns labels where it has them, so that they can be scored.
"""

import subprocess
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.preprocessing import minmax_scale

import gpudpc
from bench.workloads import N_CLUSTERS

METHODS = ("GraphDPC", "NGMM", "DPC", "FCDPC", "DCMDPC")
K = 10


def _fit(method, X, backend, **parameters):
    return lambda: getattr(gpudpc, method)(backend=backend, **parameters).fit(X)


def _on_model(action, X, backend):
    model = gpudpc.GraphDPC(backend=backend).fit(X)
    folder = tempfile.TemporaryDirectory()
    model.save(Path(folder.name, "model.npz"))
    rng = np.random.default_rng(0)
    new = X + rng.standard_normal(X.shape, np.float32) * np.float32(0.05)
    return {
        "predict": lambda: model.predict(new),
        "predict_proba": lambda: model.predict_proba(new).argmax(axis=1),
        "recut": lambda: model.recut(N_CLUSTERS - 1).labels_,
        "save": lambda: model.save(Path(folder.name, "again.npz")),
        "load": lambda: gpudpc.load(Path(folder.name, "model.npz")).labels_,
    }[action]


def _function(name, X, backend):
    if name == "distance_matrix":
        return lambda: gpudpc.distance_matrix(X[:1000], X[:100_000], backend=backend).shape
    if name == "geodesic_distances":
        graph = gpudpc.mutual_neighbor_graph(X, K, backend=backend)
        return lambda: gpudpc.geodesic_distances(graph, range(16), backend=backend).shape
    return lambda: len(getattr(gpudpc, name)(X, K, backend=backend, neighbors="auto")[0].shape)


def _command(suffix, X, backend):
    import pyarrow as pa
    from pyarrow import csv, parquet

    folder = tempfile.TemporaryDirectory()
    source = Path(folder.name, f"points.{suffix}")
    if suffix == "npy":
        np.save(source, X)
    else:
        table = pa.table({f"x{j}": X[:, j] for j in range(X.shape[1])})
        (csv.write_csv if suffix == "csv" else parquet.write_table)(table, source)

    def run():
        output = Path(folder.name, "labels.csv")
        arguments = ["cluster", source, "-o", output, "--backend", backend]
        subprocess.run(
            [sys.executable, "-m", "gpudpc", *arguments], check=True, capture_output=True
        )
        return csv.read_csv(output)["label"].to_numpy()

    return run


def _dask(n_workers, X, backend):
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    return _fit("GraphDPC", X, backend, neighbors="exact", client=Client(cluster))


def _peer(module, name, X, backend, **parameters):
    estimator = getattr(import_module(module), name)
    return lambda: np.asarray(estimator(**parameters).fit_predict(X))


def _pydpc(X, backend):
    from pydpc import Cluster

    def run():
        found = Cluster(X.astype(np.float64), autoplot=False)
        found.assign(0, np.sort(found.delta)[-N_CLUSTERS - 1])
        return found.membership

    return run


def _dense_ngmm(X, backend):
    from tests.dense.ngmm import ngmm

    return lambda: ngmm(minmax_scale(X.astype(np.float64)), N_CLUSTERS).labels


def _quitefastmst(X, backend):
    from quitefastmst import knn_euclid

    return lambda: len(knn_euclid(X, K))


def _faiss(X, backend):
    """An inverted file with as many cells as ours, probed as often as a recall of 0.95 needs."""
    import faiss

    n, d = X.shape

    def build():
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(d), d, round(n**0.5))
        index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = (
            5,
            32,
            1,
        )
        index.train(X)
        index.add(X)
        return index

    tuned, n_probes = build(), 0
    truth = faiss.knn(X[:500], X, K + 1)[1][:, 1:, None]
    while not n_probes or (tuned.search(X[:500], K + 1)[1][:, None] == truth).any(2).mean() < 0.95:
        tuned.nprobe = n_probes = n_probes + 1

    def run():
        index = build()
        index.nprobe = n_probes
        return len(index.search(X, K + 1))

    return run


def _pynndescent(X, backend):
    from pynndescent import NNDescent

    return lambda: len(NNDescent(X, n_neighbors=2 * K, random_state=0).neighbor_graph)


FUNCTIONS = ("knn", "mutual_neighbor_graph", "geodesic_distances", "distance_matrix")
ACTIONS = ("predict", "predict_proba", "recut", "save", "load")
COMMANDS = {f"cluster .{suffix}": partial(_command, suffix) for suffix in ("csv", "parquet", "npy")}
PEERS = {
    "Genie": partial(_peer, "genieclust", "Genie", n_clusters=N_CLUSTERS),
    "Lumbermark": partial(_peer, "lumbermark", "Lumbermark", n_clusters=N_CLUSTERS),
    "fast_hdbscan": partial(_peer, "fast_hdbscan", "HDBSCAN"),
    "EVoC": partial(_peer, "evoc", "EVoC"),
    "cuML HDBSCAN": partial(_peer, "cuml.cluster", "HDBSCAN"),
    "pydpc": _pydpc,
    "dense NGMM": _dense_ngmm,
    "quitefastmst": _quitefastmst,
    "FAISS": _faiss,
    "PyNNDescent": _pynndescent,
}
JOBS = {
    **{method: partial(_fit, method) for method in METHODS},
    "NGMM": partial(_fit, "NGMM", n_clusters=N_CLUSTERS),
    "GraphDPC, exact": partial(_fit, "GraphDPC", neighbors="exact"),
    "1 Dask worker": partial(_dask, 1),
    "2 Dask workers": partial(_dask, 2),
    **{name: partial(_function, name) for name in FUNCTIONS},
    **{action: partial(_on_model, action) for action in ACTIONS},
    **COMMANDS,
    **PEERS,
}
