"""`gpudpc demo`: cluster the handwritten digits that scikit-learn ships."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import gpudpc
from gpudpc.atomic import replacing
from gpudpc.cli.models import machine_parameters
from gpudpc.cli.outputs import check_destinations, picture_writer


def run(arguments: Namespace) -> None:
    """Run the command."""
    path = arguments.plot or Path("gpudpc-demo.png")
    check_destinations({"--plot": path}, [])
    digits = load_digits()
    model = gpudpc.GraphDPC(**machine_parameters(arguments)).fit(digits.data)
    score = adjusted_rand_score(digits.target, model.labels_)

    def draw(figure: Any) -> None:
        top, bottom = figure.subfigures(2, height_ratios=[6, 1])
        gpudpc.plot.clusters(model, digits.data, ax=top.add_subplot())
        bottom.suptitle("The digit at each cluster's peak", fontsize="medium")
        for label, axes in enumerate(bottom.subplots(1, model.n_clusters_, squeeze=False)[0]):
            axes.imshow(digits.images[model.peaks_[label]], cmap="gray_r")
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(f"cluster {label}", fontsize="x-small")

    with replacing(path) as temporary:
        picture_writer(path, draw)(temporary)
    print(f"Data: {len(digits.data):,} handwritten digits of 8 x 8 pixels, from scikit-learn.")
    print(f"GraphDPC, told no count, found {model.n_clusters_} clusters on the {model.backend_}.")
    print(f"Adjusted Rand index against the true digits: {score:.3f} (1 is perfect, 0 is chance).")
    print(f"Picture: {path}")
