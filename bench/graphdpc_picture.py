"""Draw the steps of GraphDPC for its page of the manual.

python -m bench.graphdpc_picture
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import gpudpc

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "graphdpc.png"


def main() -> None:
    rng = np.random.default_rng(0)
    moons, _ = make_moons(900, noise=0.08, random_state=0)
    blobs = [rng.normal(centre, 0.17, (300, 2)) for centre in ([0.0, 1.9], [0.8, 1.9])]
    X = np.vstack([moons, *blobs])
    model = gpudpc.GraphDPC().fit(X)
    micro = model.recut(len(model.merge_tree_.weights))

    figure = Figure(figsize=(13, 3.4), layout="constrained")
    density, groups, tree, clusters = figure.subplots(1, 4)
    density.scatter(*X.T, c=np.log(model.density_), s=5)
    groups.scatter(*X.T, c=micro.labels_ % 20, cmap="tab20", s=5)
    groups.scatter(*X[micro.peaks_].T, c="black", s=8)
    gpudpc.plot.tree(model, ax=tree)
    gpudpc.plot.clusters(model, X, ax=clusters)
    titles = ("Density", "Micro-clusters and their peaks", "Merge tree", "Clusters")
    for axes, title in zip(figure.axes, titles, strict=False):
        axes.set(title=title, xticks=[], yticks=[], xlabel="", ylabel="")
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    main()
