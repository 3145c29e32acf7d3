"""The flags and their help. This module imports nothing heavy, so that --help is instant."""

import argparse
import codecs
import csv
from pathlib import Path
from typing import Any, NoReturn

import gpudpc

# A method's estimator, and the parameters that its name fixes.
METHODS: dict[str, tuple[str, dict[str, str]]] = {
    "graphdpc": ("GraphDPC", {}),
    "ngmm": ("NGMM", {}),
    "dpc": ("DPC", {}),
    "cdpc": ("DPC", {"density": "cutoff", "score": "comparative"}),
    "fcdpc": ("FCDPC", {}),
    "dcmdpc": ("DCMDPC", {}),
}


def _flag(kind: Any, metavar: str, text: str) -> dict[str, Any]:
    return {"type": kind, "metavar": metavar, "help": text}


def _choice(choices: str, text: str) -> dict[str, Any]:
    return {"choices": choices.split(), "help": text}


def _memory(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


# One flag for each estimator parameter. A flag that is not given leaves the estimator's default.
METHOD_PARAMETERS = {
    "n_clusters": _flag(int, "N", "how many clusters (default: find the count; not for dcmdpc)"),
    "n_neighbors": _flag(int, "N", "graphdpc, ngmm: neighbours of each point (default: 10)"),
    "min_cluster_size": _flag(int, "N", "graphdpc: the fewest rows, or least weight, in a cluster"),
    "noise": {"action": "store_true", "help": "graphdpc, dpc, cdpc, fcdpc: label outliers -1"},
    "similarity": _choice("mean sum", "ngmm: how micro-clusters are compared (default: mean)"),
    "geodesics": _choice("auto native cugraph", "ngmm: the shortest-path engine (default: auto)"),
    "density": _choice("gaussian cutoff fuzzy", "dpc: the density kernel (default: gaussian)"),
    "score": _choice("delta comparative", "dpc: how peaks are ranked (default: delta)"),
    "quantile": _flag(float, "Q", "dpc, cdpc, fcdpc: the share of pairs within the radius"),
    "radius": _flag(float, "R", "dpc, cdpc, fcdpc, dcmdpc: the density radius, after scaling"),
    "radius_factor": _flag(float, "F", "dcmdpc: radius = F * mean distance / kurtosis"),
    "min_density": _flag(float, "D", "dcmdpc: a core point is denser than this"),
    "metric": _choice(
        "euclidean cosine haversine precomputed",
        "cosine suits embeddings; haversine, latitude and longitude; with precomputed the file is "
        "a square matrix of distances (default: euclidean)",
    ),
    "scale": _choice(
        "none minmax standard",
        "rescale each column; use it when their units differ (default: minmax for ngmm, fcdpc and "
        "dcmdpc, else none)",
    ),
    "neighbors": _choice(
        "auto exact approximate", "the search (default: auto, which is exact unless that is slow)"
    ),
}
MACHINE_PARAMETERS = {
    "backend": _choice("auto cpu gpu", "default: $GPUDPC_BACKEND, else a usable GPU, else the CPU"),
    "n_jobs": _flag(int, "N", "CPU threads (default: all)"),
    "memory_limit": _flag(_memory, "SIZE", "such as 4GB (default: a safe share of what is free)"),
    "client": _flag(str, "ADDRESS", "a Dask scheduler to spread the searches over"),
    "verbose": {
        "action": argparse.BooleanOptionalAction,
        "help": "progress bars (default: on a terminal only)",
    },
}
_OTHER_NAMES = {"n_clusters": ["-k"], "client": ["--scheduler"]}
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}
_DECIMALS = {"point": ".", ".": ".", "comma": ",", ",": ","}

_EXAMPLES = """examples:
  gpudpc cluster points.csv -o labels.csv --plot clusters.png
  gpudpc cluster sites.csv -o labelled.csv --metric haversine --keep-all
  gpudpc cluster vectors.npy -o labels.npy --metric cosine -k 50 --save model.npz
  gpudpc predict model.npz new.npy -o new-labels.csv"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gpudpc: error: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"gpudpc {gpudpc.__version__}")
        parser.exit()


def flag_of(parameter: str) -> str:
    """Spell an estimator parameter as its flag."""
    return "--" + parameter.replace("_", "-")


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of all four commands."""
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser("gpudpc", description=gpudpc.__doc__, epilog=_EXAMPLES, **style)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, text: str, usage: str, epilog: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=text,
            description=f"{text[0].upper()}{text[1:]}.",
            usage=f"gpudpc {name} {usage}",
            epilog=epilog,
            allow_abbrev=False,
            **style,
        )
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
        return command

    text = "give each row of a table the label of its cluster"
    _add_cluster(add("cluster", text, "INPUT [-o OUTPUT] [options]", _EXAMPLES))

    text = "label new rows with a model that `cluster --save` wrote"
    predict = add("predict", text, "MODEL INPUT [-o OUTPUT] [options]")
    predict.add_argument("model", type=Path, metavar="MODEL", help="the saved model")
    _add_files(predict, "the columns, in the model's order (default: those with the model's names)")
    _add_parameters(predict.add_argument_group("machine"), MACHINE_PARAMETERS)

    demo = add(
        "demo", "cluster 1,797 handwritten digits, score the result and draw it", "[options]"
    )
    demo.add_argument("--plot", type=Path, metavar="FILE", help="default: gpudpc-demo.png")
    _add_parameters(demo.add_argument_group("machine"), MACHINE_PARAMETERS)

    add("info", "say which backends are usable, and why not", "")
    return parser


def _add_cluster(command: argparse.ArgumentParser) -> None:
    output, columns = _add_files(
        command, "the columns to use (default: all that hold numbers, but for row numbers and ids)"
    )
    output.add_argument(
        "--plot-kind",
        **_choice(
            "clusters decision-graph tree",
            "what --plot draws (default: clusters); the tree is graphdpc's, and the decision graph "
            "is for the methods that take --peaks",
        ),
    )
    output.add_argument("--save", **_flag(Path, "MODEL", "save the model for `gpudpc predict`"))
    columns.add_argument("--exclude", default=[], **_flag(_names, "A,B", "columns to leave out"))
    columns.add_argument(
        "--weights", **_flag(str, "COLUMN", "a column that says how much each row counts")
    )
    method = command.add_argument_group("method")
    method.add_argument(
        "--method",
        type=str.lower,
        choices=METHODS,
        default="graphdpc",
        help="default: graphdpc, which suits most data",
    )
    _add_parameters(method, METHOD_PARAMETERS)
    text = "ngmm, dpc, cdpc, fcdpc: the rows to use as centres, as the decision graph numbers them"
    method.add_argument("--peaks", **_flag(_rows, "I,J", text))
    _add_parameters(command.add_argument_group("machine"), MACHINE_PARAMETERS)


def _add_files(command: argparse.ArgumentParser, columns_help: str) -> tuple[Any, Any]:
    """Add what `cluster` and `predict` share; return the groups for output and for columns."""
    command.add_argument("input", **_flag(Path, "INPUT", "a CSV, TSV, Parquet or .npy file"))
    output = command.add_argument_group(
        "output", "One label for each row, in order: 0 is the largest cluster, and -1 is noise."
    )
    text = "a .csv, .tsv, .parquet or .npy file (default: CSV on standard output)"
    output.add_argument("-o", "--output", **_flag(_file_or_stream, "OUTPUT", text))
    keep = output.add_mutually_exclusive_group()
    keep.add_argument("--keep", default=[], **_flag(_names, "A,B", "copy these input columns too"))
    keep.add_argument("--keep-all", action="store_true", help="copy every input column too")
    output.add_argument("--plot", **_flag(Path, "FILE", "draw a picture: .png, .svg or .pdf"))

    columns = command.add_argument_group("columns", "Give a column's name, or its place from 1.")
    columns.add_argument("--columns", default=[], **_flag(_names, "A,B", columns_help))
    text = "with the haversine metric, the unit of latitude and longitude (default: degrees)"
    columns.add_argument("--angles", **_choice("degrees radians", text))

    text_files = command.add_argument_group("text files", "The first three are found if not given.")
    text = "comma, semicolon, tab, space, pipe, or one character"
    text_files.add_argument("--separator", **_flag(_separator, "MARK", text))
    text = "point or comma; the other mark, or a space, may then part thousands"
    text_files.add_argument("--decimal", **_flag(_decimal, "MARK", text))
    text = "whether the first row holds the names"
    text_files.add_argument("--header", action=argparse.BooleanOptionalAction, help=text)
    text_files.add_argument(
        "--skip-rows", default=0, **_flag(_count, "N", "ignore the top N lines")
    )
    text = "such as cp1252 or utf-16 (default: utf-8)"
    text_files.add_argument("--encoding", default="utf-8", **_flag(_encoding, "NAME", text))
    return output, columns


def _add_parameters(group: Any, parameters: dict[str, dict[str, Any]]) -> None:
    for name, options in parameters.items():
        flags = [*_OTHER_NAMES.get(name, []), flag_of(name)]
        group.add_argument(*flags, dest=name, default=argparse.SUPPRESS, **options)


def _file_or_stream(text: str) -> Path | None:
    return None if text == "-" else Path(text)


def _names(text: str) -> list[str]:
    if not text.strip():
        raise argparse.ArgumentTypeError("expected column names, such as x,y")
    return next(csv.reader([text], skipinitialspace=True))


def _count(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number of 0 or more; got {text!r}")
    return int(text)


def _rows(text: str) -> list[int]:
    return [_count(part) for part in text.split(",")]


def _separator(text: str) -> str:
    mark = _SEPARATORS.get(text.lower(), text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected {', '.join(_SEPARATORS)} or one character")
    return mark


def _decimal(text: str) -> str:
    if text not in _DECIMALS:
        raise argparse.ArgumentTypeError(f"expected point or comma; got {text!r}")
    return _DECIMALS[text]


def _encoding(text: str) -> str:
    try:
        "".encode(text)  # refuses codecs that are not for text, too
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no encoding {text!r}") from None
