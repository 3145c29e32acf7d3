"""Turn results into the tables and the chart of docs/benchmarks.md."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from bench.jobs import PEERS
from bench.measure import Case, Result, measure
from bench.plan import GRIDS, GROWTHS, RACES

Run = Callable[[Case], tuple[Case, Result]]  # returns the case that really ran, and its result


def _markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _input(case: Case) -> str:
    return f"`{case.workload}` {case.n:,} × {case.d}"


def _figures(result: Result) -> str:
    if result.seconds is None:
        return f"no result ({result.problem[:60]})"
    notes = [
        f"{result.megabytes:,.0f} MB" if result.megabytes is not None else "",
        f"ARI {result.ari:.3f}" if result.ari is not None else "",
        f"recall {result.recall:.3f}" if result.recall is not None else "",
    ]
    return ", ".join([f"**{result.seconds:.3g} s**", *filter(None, notes)])


def _named(job: str, backend: str) -> str:
    return job if backend == "cpu" else f"{job} (GPU)"


def _finishes(run: Run, backends: list[str]):
    """Yield each of our results, with its race, the peers' results and the best peer's time."""
    for race in RACES:
        peers = {peer: run(race.case(peer))[1] for peer in race.peers}
        best = min((peer.seconds for peer in peers.values() if peer.seconds), default=None)
        for job in race.jobs:
            for backend in backends:
                yield race, *run(race.case(job, backend)), peers, best


def races_table(run: Run, backends: list[str]) -> str:
    rows = [
        [
            _input(case),
            f"{_named(case.job, case.backend)}: {_figures(result)}",
            "<br>".join(f"{name}: {_figures(peer)}" for name, peer in peers.items()),
            f"**{best / result.seconds:.1f}×**" if best and result.seconds else "",
            f"{race.target:g}×" if race.target else "",
        ]
        for race, case, result, peers, best in _finishes(run, backends)
    ]
    return _markdown(["input", "ours", "beside", "ratio to the fastest", "target"], rows)


def grid_table(name: str, run: Run, backends: list[str]) -> str:
    jobs, inputs = GRIDS[name]
    rows = []
    for job in jobs:
        for backend in ["cpu"] if job in PEERS else backends:
            cases, results = zip(*(run(Case(job, *rows, backend)) for rows in inputs), strict=True)
            rows.append([_named(job, backend), *map(_figures, results)])
    return _markdown(["", *map(_input, cases)], rows)


def growth_table(run: Run, backends: list[str]) -> str:
    rows = []
    for case, target in GROWTHS.items():
        for backend in backends:
            # The smaller run is made afresh, so that the machine is equally busy in both.
            large_case, large = run(case._replace(backend=backend))
            small = measure(large_case._replace(n=large_case.n // 10))
            ratio = (
                f"**{large.seconds / small.seconds:.1f}×** of {small.seconds:.3g} s"
                if large.seconds and small.seconds
                else ""
            )
            job = _named(case.job, backend)
            rows.append([job, _input(large_case), _figures(large), ratio, f"{target}×"])
    return _markdown(["", "input", "ours", "over a tenth of the rows", "at most"], rows)


def draw_races(run: Run, backends: list[str], path: Path) -> None:
    """Draw our time beside the fastest peer's, for each race against another library."""
    from matplotlib.figure import Figure

    bars = [
        (f"{_named(case.job, case.backend)}, {case.n:,} × {case.d}", result.seconds, best, name)
        for _, case, result, peers, best in _finishes(run, backends)
        for name, peer in peers.items()
        if result.seconds and best and peer.seconds == best and name in PEERS
    ]
    figure = Figure(figsize=(8, 0.8 + 0.36 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for place, (_, ours, theirs, peer) in enumerate(bars):
        axes.plot([ours, theirs], [place, place], color="0.8", zorder=1)
        text = f"  {peer}, {theirs / ours:.1f}× as long"
        axes.annotate(text, (max(ours, theirs), place), va="center", fontsize=9, color="0.3")
    for column, label, colour in (1, "gpudpc", "tab:blue"), (2, "fastest peer", "0.55"):
        axes.scatter([bar[column] for bar in bars], range(len(bars)), color=colour, label=label)
    axes.set_yticks(range(len(bars)), [bar[0] for bar in bars])
    axes.set(xscale="log", xlabel="seconds", ylim=(len(bars) - 0.4, -0.6))
    axes.set_xlim(right=axes.get_xlim()[1] * 30)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


def write_block(page: Path, name: str, text: str) -> None:
    """Replace what stands between a section's two marks in the page."""
    marks = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end {name} -->)"
    content, count = re.subn(marks, lambda _: f"\n{text}\n", page.read_text())
    if count != 1:
        raise ValueError(f"{page} has no place for the section {name}.")
    page.write_text(content)
