"""`gpudpc predict`: label the rows of a table with a saved model."""

from argparse import Namespace
from typing import Any

import gpudpc
from gpudpc.cli.inputs import columns_to_predict, read_input
from gpudpc.cli.models import machine_parameters
from gpudpc.cli.outputs import check_destinations, deliver, output_suffix, picture_writer
from gpudpc.cli.summary import print_summary
from gpudpc.tables.writing import write_labels


def run(arguments: Namespace) -> None:
    """Run the command."""
    clock = arguments.clock
    output, plot = arguments.output, arguments.plot
    check_destinations({"--output": output, "--plot": plot}, [arguments.input, arguments.model])
    # The machine that fitted the model has no say in how this one runs it.
    defaults = {"backend": "auto", "n_jobs": None, "memory_limit": None, "client": None}
    model = gpudpc.load(arguments.model).set_params(**defaults | machine_parameters(arguments))
    clock.lap("start")

    data = read_input(arguments, model, columns_to_predict)
    clock.lap("read")

    labels = model.predict(data.rows)
    clock.lap("predict")

    def draw(figure: Any) -> None:
        gpudpc.plot.clusters(model, data.rows, labels=labels, ax=figure.add_subplot())

    files = {plot: picture_writer(plot, draw)} if plot else {}
    deliver(
        files, output, lambda file: write_labels(file, output_suffix(output), labels, data.kept)
    )
    clock.lap("write")
    print_summary(arguments.input, data, model, labels, [output, *files], clock.seconds)
