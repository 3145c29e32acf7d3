"""Time every feature beside its peers: python -m bench [SECTION ...] [--quick] [--write]."""

import argparse
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path

from bench import report
from bench.measure import Case, Result, measure
from bench.plan import SECTIONS, shrunk
from gpudpc.backend.switch import gpu_problem

DOCS = Path(__file__).parent.parent / "docs"


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    text = f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}"
    if gpu_problem() is None:
        from gpudpc.cuda.probe import describe_device

        text += f" and one {describe_device().name}"
    return text


@cache
def _measured(case: Case) -> Result:
    result = measure(case)
    print(*case, "->", *result, file=sys.stderr)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="small inputs; takes a few minutes")
    mode.add_argument("--write", action="store_true", help="rewrite the docs' tables and chart")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    backends = ["cpu"] if gpu_problem() else ["cpu", "gpu"]

    def run(case: Case) -> tuple[Case, Result]:
        case = shrunk(case) if options.quick else case
        return case, _measured(case)

    for section in options.sections or (("races", "rows") if options.quick else SECTIONS):
        if section == "races":
            table = report.races_table(run, backends)
        elif section == "growth":
            table = report.growth_table(run, backends)
        else:
            table = report.grid_table(section, run, backends)
        text = f"{table}\nMeasured by `python -m bench {section}` on {_hardware()}.\n"
        print(text, flush=True)
        if options.write:
            report.write_block(DOCS / "benchmarks.md", section, text)
            if section == "races":
                report.draw_races(run, backends, DOCS / "images" / "speed.png")


if __name__ == "__main__":
    main()
