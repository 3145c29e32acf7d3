"""Print the tables of docs/radius-methods.md: `python -m bench.radius_tables [FOLDER]`.

FOLDER holds `papers/NAME.npz` and `shapes/NAME.npz`, each with rows `X` and classes `y`, where -1
is noise.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale

from gpudpc import DCMDPC, DPC, FCDPC

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SEARCHED = np.arange(1, 101) / 200

# Set, quantile (None: the best of SEARCHED), and the paper's accuracy.
FCDPC_ROWS = [
    ("iris", 0.10, "0.958"),
    ("wine", 0.06, "0.932"),
    ("d31", 0.015, "0.923"),
    ("aggregation", 0.08, "0.905"),
    ("r15", 0.04, "0.97"),
    ("optdigits", 0.08, "0.6"),
    ("penbased", 0.03, "0.7606"),
    ("sonar", None, "0.7"),
    ("heart", None, "0.85"),
    ("ringnorm", None, "0.5216"),
]
DPC_ROWS = [
    ("iris", "cutoff", 0.06),
    ("flame", "gaussian", 0.03),
    ("spiral", "gaussian", 0.02),
    ("aggregation", "gaussian", 0.04),
]
# Set, radius_factor, min_density, and the paper's result.
DCMDPC_ROWS = [
    ("jain", 0.48, 15, "none wrong"),
    ("spiral", 0.52, 13, "none wrong"),
    ("aggregation", 0.36, 32, "1 wrong"),
    ("flame", 0.43, 7, "2 noise"),
    ("d31", 0.23, 66, "3 noise"),
    ("r15", 0.32, 24, "a few wrong"),
    ("iris", 0.51, 15, ""),
    ("soybean", 1.67, 6, ""),
    ("heart", 2.38, 51, ""),
]


def noise_and_wrong(truth, labels):
    """Count the noise, and the other rows that the best one-to-one matching leaves out."""
    kept = labels >= 0
    table = contingency_matrix(truth[kept], labels[kept])
    right = table[linear_sum_assignment(table, maximize=True)].sum()
    return int((~kept).sum()), int(kept.sum() - right)


def accuracy(truth, labels):
    return 1 - sum(noise_and_wrong(truth, labels)) / len(truth)


def ari(truth, labels):
    """Score the rows that have a class. A method's noise counts as one cluster."""
    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])


def load(path):
    with np.load(path) as file:
        return file["X"].astype(np.float64), file["y"]


def show(header, rows):
    for row in [header, ["---"] * len(header)]:
        print("|", " | ".join(row), "|")
    for row in rows:
        cells = (f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print()


def fcdpc_rows(folder):
    for name, quantile, theirs in FCDPC_ROWS:
        X, y = load(folder / f"{name}.npz")
        tried = [quantile] if quantile else SEARCHED[:: 1 if len(X) < 1000 else 10]
        results = {q: FCDPC(y.max() + 1, quantile=q).fit_predict(X) for q in tried}
        best = max(results, key=lambda q: accuracy(y, results[q]))
        shown = f"{best:g}" + ("" if quantile else " (best)")
        yield name, shown, accuracy(y, results[best]), ari(y, results[best]), theirs


def dpc_rows(folder):
    for name, density, quantile in DPC_ROWS:
        X, y = load(folder / f"{name}.npz")
        labels = DPC(y.max() + 1, density=density, quantile=quantile, scale="minmax").fit_predict(X)
        yield name, density, f"{quantile:g}", accuracy(y, labels), ari(y, labels)


def dcmdpc_rows(folder):
    for name, factor, least, theirs in DCMDPC_ROWS:
        X, y = load(folder / f"{name}.npz")
        labels = DCMDPC(radius_factor=factor, min_density=least).fit_predict(X)
        yield name, f"{factor:g}", least, *noise_and_wrong(y, labels), ari(y, labels), theirs


def dbscan_by_rule(X):
    """DBSCAN's own radius ignores the data, so take the one at which 90% of rows are cores."""
    X = minmax_scale(X)
    radius = np.quantile(NearestNeighbors(n_neighbors=5).fit(X).kneighbors(X)[0][:, -1], 0.9)
    return DBSCAN(radius).fit_predict(X)


def default_rows(folder):
    sets = [load(path) for path in sorted(folder.glob("*.npz"))]
    methods = {
        "DCMDPC": DCMDPC().fit_predict,
        "DPC": DPC().fit_predict,
        "FCDPC": FCDPC().fit_predict,
        "DBSCAN": DBSCAN().fit_predict,
        "DBSCAN, radius by rule": dbscan_by_rule,
        "HDBSCAN": HDBSCAN(copy=True).fit_predict,
    }
    for name, cluster in methods.items():
        results = [(y, cluster(X)) for X, y in sets]
        scores = np.array([ari(y, labels) for y, labels in results])
        counts = sum(labels.max() == y.max() for y, labels in results)
        yield name, scores.mean(), np.median(scores), (scores >= 0.9).sum(), counts, len(sets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DATA)
    folder = parser.parse_args().folder
    papers, shapes = folder / "papers", folder / "shapes"
    if not (papers.is_dir() and shapes.is_dir()):
        parser.error(f"{folder} must hold the folders papers and shapes")
    show(["set", "quantile", "FCDPC accuracy", "ARI", "paper's accuracy"], fcdpc_rows(papers))
    show(["set", "density", "quantile", "DPC accuracy", "ARI"], dpc_rows(papers))
    header = ["set", "radius_factor", "min_density", "noise", "wrong", "ARI", "paper"]
    show(header, dcmdpc_rows(papers))
    header = ["method", "mean ARI", "median", "ARI ≥ 0.9", "right count", "sets"]
    show(header, default_rows(shapes))


if __name__ == "__main__":
    main()
