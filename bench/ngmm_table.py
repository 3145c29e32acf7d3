"""Score NGMM on the data sets of its paper: `python -m bench.ngmm_table [FOLDER]`.

The folder holds `papers/NAME.npz`, each with rows `X` and labels `y`.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from gpudpc import NGMM

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# The neighbour count of each set. Those other than 10 were chosen with the labels, as in the paper.
SETS = {
    **dict.fromkeys(["lineblobs", "jain", "db", "cth3", "ls", "circle3", "complex9"], 10),
    "compound": 7,
    "pathbased": 4,
    "seeds": 18,
    "wine": 24,
    "ecoli": 8,
    "ionosphere": 16,
    "libras": 10,
    "wdbc": 29,
    "waveform": 30,
    "iris": 3,
}


def table_row(name: str, X: np.ndarray, y: np.ndarray, backend: str) -> str:
    k = len(np.unique(y))
    tuned = NGMM(k, n_neighbors=SETS[name], backend=backend).fit(X)
    default = NGMM(k, backend=backend).fit(X)
    automatic = default.recut(None)
    scores = [f"{adjusted_rand_score(y, m.labels_):.3f}" for m in (tuned, default, automatic)]
    return f"| {' | '.join(map(str, [name, k, SETS[name], *scores, automatic.n_clusters_]))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DATA)
    parser.add_argument("--backend", default="auto", choices=["auto", "cpu", "gpu"])
    arguments = parser.parse_args()
    paths = {name: arguments.folder / "papers" / f"{name}.npz" for name in SETS}
    if missing := [path for path in paths.values() if not path.exists()]:
        parser.error(f"{missing[0]} is missing ({len(missing)} of the {len(paths)} sets are)")
    print("| set | clusters | K | ARI | ARI at K = 10 | ARI with no count | count found |")
    print("|---" * 7 + "|")
    for name, path in paths.items():
        with np.load(path) as data:
            print(table_row(name, data["X"], data["y"], arguments.backend), flush=True)


if __name__ == "__main__":
    main()
