"""Check and time the GPU backend on a real GPU: python -m bench.gpu [SECTION ...] [-o FOLDER].

Each section runs in a process of its own, so a device fault ends only that one. It writes
SECTION.txt as it goes, and summary.txt gets every verdict. The exit status is 1 if a check fails;
a missed speed target is reported, and is no failure.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from bench import gpu_checks, gpu_speed
from gpudpc.cuda import probe

ROOT = Path(__file__).resolve().parent.parent
TIME_LIMIT = 570  # seconds for one section

# A section takes the scale, prints what it likes, and yields (passed, what) for each check.
SECTIONS = {
    "tests": gpu_checks.tests,
    "sanitizer": gpu_checks.sanitizer,
    "compare": gpu_checks.compare,
    "repeats": gpu_checks.repeats,
    "sizes": gpu_checks.sizes,
    "memory": gpu_checks.memory,
    "speed": gpu_speed.speed,
    "peers": gpu_speed.peers,
    "crossover": gpu_speed.crossover,
}


def run_section(name, scale):
    """Run a section in this process, and return whether all its checks passed."""
    all_passed = True
    for passed, what in SECTIONS[name](scale):
        print("pass" if passed else "FAIL", what, flush=True)
        all_passed &= bool(passed)
    return all_passed


def _run_apart(name, scale, log):
    """Run a section in a new process, and return its verdict and those of its checks."""
    command = [sys.executable, "-u", "-m", "bench.gpu", name, "--scale", str(scale), "--here"]
    with log.open("w") as file:
        try:
            done = subprocess.run(command, stdout=file, stderr=file, cwd=ROOT, timeout=TIME_LIMIT)
            verdict = f"FAILED, see {log.name}" if done.returncode else "passed"
        except subprocess.TimeoutExpired:
            verdict = f"FAILED, stopped after {TIME_LIMIT} s"
    lines = log.read_text().splitlines()
    checks = [f"  {line}" for line in lines if line.startswith(("pass ", "FAIL ", "time "))]
    return verdict == "passed", [f"{name}: {verdict}", *checks]


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-results"), metavar="FOLDER")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every count of rows")
    parser.add_argument("--here", action="store_true", help="run in this process; write no files")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    if problem := probe.find_problem():
        parser.exit(1, f"The GPU backend is not usable: {problem}\n")
    names = options.sections or list(SECTIONS)
    if options.here:
        return int(sum(not run_section(name, options.scale) for name in names) > 0)

    options.output.mkdir(parents=True, exist_ok=True)
    device, failed = probe.describe_device(), False

    def report(*lines):
        print(*lines, sep="\n", flush=True)
        with (options.output / "summary.txt").open("a") as summary:
            print(*lines, sep="\n", file=summary)

    versions = f"CuPy {sys.modules['cupy'].__version__}, scale {options.scale:g}"
    report(f"{device.name}, {device.total_bytes / 1e9:.0f} GB, {versions}")
    for name in names:
        passed, lines = _run_apart(name, options.scale, options.output / f"{name}.txt")
        report(*lines)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
