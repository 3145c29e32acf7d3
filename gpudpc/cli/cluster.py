"""`gpudpc cluster`: read a table, fit, and write the labels, a picture and the model."""

from argparse import Namespace
from typing import Any

import gpudpc
from gpudpc.cli.inputs import Input, columns_to_fit, read_input
from gpudpc.cli.models import new_model
from gpudpc.cli.outputs import check_destinations, deliver, output_suffix, picture_writer
from gpudpc.cli.summary import print_summary
from gpudpc.tables.table import column_names
from gpudpc.tables.writing import write_labels


def run(arguments: Namespace) -> None:
    """Run the command."""
    clock = arguments.clock
    output, plot, save = arguments.output, arguments.plot, arguments.save
    check_destinations({"--output": output, "--plot": plot, "--save": save}, [arguments.input])
    model = new_model(arguments)
    clock.lap("start")

    data = read_input(arguments, model, columns_to_fit)
    clock.lap("read")

    model.fit(data.rows, sample_weight=data.weights, feature_names=_names_to_save(data))
    if arguments.peaks:
        model = model.recut(peaks=arguments.peaks)
    clock.lap("fit")

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        if arguments.plot_kind == "tree":
            gpudpc.plot.tree(model, ax=axes)
        elif arguments.plot_kind == "decision-graph":
            gpudpc.plot.decision_graph(model, ax=axes)
        else:
            gpudpc.plot.clusters(model, data.rows, ax=axes)

    files = {plot: picture_writer(plot, draw)} if plot else {}
    if save:
        files[save] = model.save
    suffix = output_suffix(output)
    deliver(files, output, lambda file: write_labels(file, suffix, model.labels_, data.kept))
    clock.lap("write")
    print_summary(arguments.input, data, model, model.labels_, [output, *files], clock.seconds)


def _names_to_save(data: Input) -> list[str] | None:
    """Give the model no names if it takes just the columns of a file with none, in their order."""
    in_order = data.names == column_names([""] * len(data.names))
    return None if in_order and not data.left_out else data.names
