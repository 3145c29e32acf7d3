"""Run each page's Python blocks, top to bottom, and hold its links and commands to the truth."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from gpudpc.cli.arguments import build_parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PYTHON = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^(?:\$ )?gpudpc ((?:cluster|predict|demo|info)\b.*)", re.M)
LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)[^)]*\)")


def pages_with(pattern):
    return [page for page, text in PAGES.items() if pattern.search(text)]


@pytest.mark.parametrize("page", pages_with(PYTHON))
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    names = {"__name__": "__main__"}
    for block in PYTHON.finditer(PAGES[page]):
        # Blank lines in front give a traceback the page's own line numbers.
        code = "\n" * PAGES[page].count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, ROOT / page, "exec"), names)
    pyplot.close("all")


@pytest.mark.parametrize("page", pages_with(COMMAND))
def test_commands_parse(page):
    for line in COMMAND.findall(PAGES[page].replace("\\\n", "")):
        words = shlex.split(line, comments=True)
        assert build_parser().parse_args(words).command == words[0]


@pytest.mark.parametrize("page", pages_with(LINK))
def test_links_lead_to_files(page):
    links = LINK.findall(PYTHON.sub("", PAGES[page]))
    assert [link for link in links if not ((ROOT / page).parent / link).exists()] == []
