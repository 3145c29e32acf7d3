"""The `gpudpc` command. Each subcommand is a module, imported only when it runs."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from gpudpc.cli.arguments import build_parser
from gpudpc.cli.startup import hasten
from gpudpc.cli.stopwatch import Stopwatch

_FAILED = 1
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A failure is one line on standard error."""
    arguments = build_parser().parse_args(argv, Namespace(clock=Stopwatch()))
    try:
        if argv is None and arguments.command != "info":
            hasten()
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
            import_module(f"gpudpc.cli.{arguments.command}").run(arguments)
    except KeyboardInterrupt:
        _say("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except Exception as error:
        if arguments.traceback:
            raise
        _say(f"error: {_describe(error)}")
        return _FAILED
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | OSError | RuntimeError | ImportError | MemoryError):
        return str(error) or type(error).__name__
    return f"{type(error).__name__}: {error} (--traceback shows where)"


def _say(message: str) -> None:
    line = "".join(each if each.isprintable() else " " for each in message)
    print("gpudpc:", line, file=sys.stderr)
