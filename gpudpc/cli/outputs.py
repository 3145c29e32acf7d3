"""Check destinations before the work, and write them all or none after it."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from gpudpc.atomic import replacing

Writer = Callable[[Path], None]

_SUFFIXES = {
    "--output": (".csv", ".tsv", ".parquet", ".npy"),
    "--plot": (".png", ".svg", ".pdf", ".jpg", ".jpeg"),
}


def output_suffix(path: Path | None) -> str:
    """Return the format of the labels, which is CSV on standard output."""
    return ".csv" if path is None else path.suffix.lower()


def check_destinations(destinations: dict[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse a destination, keyed by its flag, that cannot be written or would destroy a file."""
    taken = dict.fromkeys(inputs, "is an input, which is never overwritten")
    for flag, path in destinations.items():
        if path is None:
            continue
        for other, why in taken.items():
            if _same_file(path, other):
                raise ValueError(f"{flag} {path} {why}. Choose another name.")
        taken[path] = f"is the same file as {flag}"
        if path.exists() and not path.is_file():
            raise ValueError(f"{flag} {path} is a folder or a device. Name a file.")
        if flag in _SUFFIXES and path.suffix.lower() not in _SUFFIXES[flag]:
            raise ValueError(f"{flag} {path} must end in one of {', '.join(_SUFFIXES[flag])}.")
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"{flag} {path} is read-only.")
        folder = Path(os.path.realpath(path)).parent
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ValueError(
                f"{flag} {path}: cannot write in {folder}: {error.strerror}."
            ) from None


def deliver(
    files: dict[Path, Writer], output: Path | None, write_output: Callable[[BinaryIO], None]
) -> None:
    """Write `files` and the output beside their destinations, and only then move them there."""
    with _on_signals(signal.default_int_handler), ExitStack() as moves:
        for path, write in files.items():
            write(moves.enter_context(replacing(path)))
        if output is None:
            write_output(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with open(moves.enter_context(replacing(output)), "wb") as file:
                write_output(file)
        with _on_signals(signal.SIG_IGN):  # too late to stop: some files would have moved
            moves.close()


def picture_writer(path: Path, draw: Callable[[Any], Any]) -> Writer:
    """Return a writer of the figure that `draw` fills, in the format that `path` names."""

    def write(temporary: Path) -> None:
        from matplotlib.figure import Figure  # pyplot would look for a display

        figure = Figure(figsize=(8, 6), dpi=150, layout="constrained")
        draw(figure)
        figure.savefig(temporary, format=path.suffix[1:].lower())

    return write


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


@contextmanager
def _on_signals(handler: Any) -> Iterator[None]:
    """Send Ctrl-C and `kill` to this handler."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
