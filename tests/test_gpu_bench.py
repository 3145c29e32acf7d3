"""The command that checks a real GPU works, at toy scale."""

import os
import sys
from pathlib import Path

import pytest

from bench import gpu, gpu_checks, gpu_speed, measure
from bench.jobs import JOBS
from tests.conftest import has_real_gpu

TOY = 1e-9


@pytest.fixture(autouse=True)
def gpu_in_subprocesses(cupy, monkeypatch):
    if not has_real_gpu():
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("standins")), os.pathsep)


@pytest.mark.parametrize("section", ["compare", "repeats", "crossover"])
def test_sections_pass(section, capsys, monkeypatch):
    for module in (gpu_checks, gpu_speed):
        monkeypatch.setattr(module, "METHODS", ["GraphDPC"])
    assert gpu.main([section, "--here", "--scale", str(TOY)]) == 0
    assert "pass " in capsys.readouterr().out


def test_sizes_finds_a_wrong_neighbour(monkeypatch):
    from gpudpc.cuda.backend import CudaBackend

    def exact():
        return [passed for passed, what in gpu_checks.sizes(TOY) if "neighbours" in what]

    assert exact() == [True] * 4
    scan = CudaBackend.scan
    monkeypatch.setattr(
        CudaBackend,
        "scan",
        lambda self, s, rows, block, at: scan(self, s, rows, block[::2].copy(), at),
    )
    assert not gpu_checks._sample_is_exact(gpu_checks.embeddings(500, 20)[0], 10)


def test_the_command_writes_verdicts(tmp_path):
    assert gpu.main(["memory", "-o", str(tmp_path), "--scale", str(TOY)]) == 0
    summary = (tmp_path / "summary.txt").read_text()
    assert "memory: passed" in summary
    assert summary.count("  pass ") == 4
    assert "Out of memory allocating" in (tmp_path / "memory.txt").read_text()


def test_a_section_that_runs_too_long_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "TIME_LIMIT", 0)
    assert gpu.main(["sizes", "-o", str(tmp_path), "--scale", str(TOY)]) == 1
    assert "sizes: FAILED, stopped" in (tmp_path / "summary.txt").read_text()


def test_speed_shows_floors_stages_and_kernels(monkeypatch, capsys):
    monkeypatch.setattr(gpu_speed, "TARGETS", gpu_speed.TARGETS[::5])
    assert gpu.run_section("speed", TOY)
    printed = capsys.readouterr().out
    assert printed.count("not judged at this scale") == 3
    for part in ("one sort", "products of all pairs", "indexing", "tree_search.search"):
        assert f"ms  {part}" in printed


def test_a_peer_that_is_missing_is_no_failure(monkeypatch, capsys):
    def measure_here(case):
        return measure._run(case) if case.job in JOBS else measure.Result(problem="missing")

    monkeypatch.setattr(gpu_speed, "PEERS", {("blobs", 500, 2): ("no such peer",)})
    monkeypatch.setattr(measure, "measure", measure_here)
    assert gpu.run_section("peers", 1)
    assert capsys.readouterr().out.count(" s, ARI ") == 2


def test_a_failure_of_the_suite_or_of_the_sanitizer_fails_the_command(monkeypatch, tmp_path, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gpu_checks.os, "cpu_count", lambda: 1)
    Path("test_one.py").write_text("def test_one(): assert 0")
    assert gpu.main(["tests", "--here"]) == 1
    assert "1 failed" in capfd.readouterr().out

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_PATH", str(tmp_path))
    assert gpu.main(["sanitizer", "--here"]) == 1
    assert "is not installed" in capfd.readouterr().out

    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text(f"#!{sys.executable}\nimport sys; sys.exit('racecheck' in sys.argv)")
    sanitizer.chmod(0o755)
    assert [passed for passed, _ in gpu_checks.sanitizer(1)] == [True, False]
