"""Print GraphDPC's mean adjusted Rand index on each group of labelled sets, beside its peers.

python -m bench.accuracy [--data FOLDER] [--sets]
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from gpudpc import GraphDPC

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Mean ARI to reach, with the count given and with the count found.
TARGETS = {
    "shapes": (0.91, 0.86),
    "real": (0.50, 0.43),
    "large": (0.89, 0.88),
    "text": (0.58, 0.52),
}
PEERS = ("kmeans", "genie", "lumbermark", "spectral", "hdbscan")
# The data's notes list these apart from peers.csv. HDBSCAN ran after UMAP.
TEXT_PEERS = {"kmeans": 0.513, "genie": 0.505, "lumbermark": 0.334, "hdbscan": 0.335}


def score_sets(folder: Path, group: str) -> Iterator[tuple[str, float, float]]:
    """Yield each set's name, and its ARI with the count given and found. Noise is not scored."""
    for path in sorted((folder / group).glob("*.npz")):
        with np.load(path) as data:
            X, y = data["X"].astype(np.float64), data["y"]
        found = GraphDPC(scale="minmax" if group == "real" else None).fit(X)
        given = found.recut(int(y.max()) + 1)
        scores = [adjusted_rand_score(y[y >= 0], model.labels_[y >= 0]) for model in (given, found)]
        yield path.stem, scores[0], scores[1]


def peer_means(folder: Path, group: str) -> dict[str, float]:
    """Return the mean ARI of each peer that ran on every set of a group."""
    if group == "text":
        return TEXT_PEERS
    with (folder / "peers.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["group"] == group]
    return {
        peer: float(np.mean([float(row[peer]) for row in rows]))
        for peer in PEERS
        if all(row[peer] for row in rows)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder with peers.csv")
    parser.add_argument("--sets", action="store_true", help="also print each set's scores")
    arguments = parser.parse_args()
    if not (arguments.data / "peers.csv").is_file():
        parser.error(f"{arguments.data} holds no peers.csv; name the labelled sets with --data")

    lines = [
        ["group", "k given", "target", "k found", "target", *PEERS],
        ["---"] * (5 + len(PEERS)),
    ]
    for group, targets in TARGETS.items():
        scores = list(score_sets(arguments.data, group))
        if arguments.sets:
            for name, given, found in scores:
                print(f"{group}/{name}: {given:.3f} with k given, {found:.3f} with k found")
        line = [f"{group} ({len(scores)})"]
        for mean, target in zip(np.mean([row[1:] for row in scores], 0), targets, strict=True):
            line += [f"{mean:.3f}", f"{target:.2f}{'' if mean >= target else ' (missed)'}"]
        peers = peer_means(arguments.data, group)
        lines.append(line + [f"{peers[peer]:.3f}" if peer in peers else "" for peer in PEERS])
    for line in lines:
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main()
