"""The `gpudpc` command, from its arguments to its files."""

import csv
import inspect
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import gpudpc
from gpudpc.cli import main
from gpudpc.cli.arguments import MACHINE_PARAMETERS, METHOD_PARAMETERS, METHODS
from gpudpc.estimators.base import Clusterer
from tests.samples import ESTIMATORS, blobs

X, TRUTH = blobs()
FRAME = pd.DataFrame({"name": "site", "x": X[:, 0], "y": X[:, 1]})
ALL_OUTPUTS = "-o out.csv --plot out.png --save out.npz"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder that holds points.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUDPC_BACKEND", "cpu")
    FRAME.to_csv("points.csv")

    def run(line, status=0):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        assert status == 0 or (err.count("\n") == 1 and err.startswith("gpudpc: "))
        return SimpleNamespace(out=out, err=err)

    return run


def labels(result):
    header, *lines = result.out.splitlines()
    assert header == "label"
    return [int(line) for line in lines]


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_the_default_job(run):
    result = run("cluster points.csv")
    assert labels(result) == TRUTH.tolist()
    for fact in ("300 rows", "x, y", "name (text)", "column 1 (row numbers)", "GraphDPC", "cpu"):
        assert fact in result.err
    assert "3, of 120, 100, 80 rows" in result.err
    assert "\r" not in result.err


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_the_labels_of_its_estimator(run, method):
    overlapping, _ = blobs(apart=2.5)
    np.save("points.npy", overlapping)
    name = {"graphdpc": "GraphDPC", "cdpc": "DPC"}.get(method, method.upper())
    fixed = {"density": "cutoff", "score": "comparative"} if method == "cdpc" else {}
    model = getattr(gpudpc, name)(**fixed).fit(overlapping)
    assert labels(run(f"cluster points.npy --method {method} --save m.npz")) == list(model.labels_)
    assert gpudpc.load("m.npz").get_params() == model.get_params()


def test_every_parameter_has_a_flag():
    signatures = [inspect.signature(getattr(gpudpc, name)) for name in ESTIMATORS]
    parameters = {parameter for each in signatures for parameter in each.parameters}
    assert parameters == {*METHOD_PARAMETERS, *MACHINE_PARAMETERS}


def test_flags_reach_the_estimator(run):
    flags = "-k 4 --radius 2 --noise --scale none --neighbors exact --memory-limit 1GB"
    run(f"cluster points.csv --method fcdpc {flags} --save m.npz")
    expected = {"n_clusters": 4, "radius": 2, "noise": True, "scale": None, "neighbors": "exact"}
    assert gpudpc.load("m.npz").get_params().items() >= expected.items()


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", lambda path: pd.read_csv(path)["label"]),
        ("a.TSV", lambda path: pd.read_csv(path, sep="\t")["label"]),
        ("a.parquet", lambda path: pd.read_parquet(path)["label"]),
        ("a.NPY", np.load),
    ],
)
def test_output_formats(run, name, read):
    assert run(f"cluster points.csv -o {name}").out == ""
    assert read(name).tolist() == TRUTH.tolist()


def test_weights_count_as_repeats(run):
    weights = np.where(TRUTH == 2, 3, 1)
    FRAME.assign(w=weights).to_csv("weighted.csv", index=False)
    result = run("cluster weighted.csv --weights w")
    assert labels(result) == ((TRUTH + 1) % 3).tolist()
    assert "w (weights)" in result.err


def test_timestamps_beside_floats_keep_their_precision(run):
    times = np.round(X[:, 0]).astype(np.int64) + 1_700_000_000_000_000_000
    pd.DataFrame({"time": times, "level": 0.5}).to_csv("times.csv", index=False)
    result = run("cluster times.csv --method dpc -k 3 --save m.npz --plot p.png")
    assert labels(result) == TRUTH.tolist()
    assert labels(run("predict m.npz times.csv")) == TRUTH.tolist()


def test_degrees_across_the_date_line(run):
    longitude = (X[:, 0] / 10 + 360) % 360 - 180
    frame = pd.DataFrame({"lon": longitude, "height": np.arange(300) ** 2, "lat": X[:, 1] / 10})
    frame.to_csv("map.csv", index=False)
    run("cluster map.csv --metric haversine --save m.npz --keep-all -o out.csv --plot p.png")
    output = pd.read_csv("out.csv")
    pd.testing.assert_frame_equal(output, frame.assign(label=TRUTH))
    assert labels(run("predict m.npz map.csv")) == TRUTH.tolist()
    assert "--metric haversine" in run("cluster map.csv").err


def test_kept_text_is_no_formula(run):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "007", 'a "b", c', "x"]
    pd.DataFrame({"=name": cells * 30, "label": "old", "x": X[:, 0]}).to_csv("a.csv", index=False)
    run("cluster a.csv --columns x --keep =name,label -o out.csv")
    with open("out.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "input_label", "label"]
    assert [row[0] for row in rows[:10]] == ["'" + cell for cell in cells[:6]] + cells[6:]
    run("cluster a.csv --columns x --keep =name -o out.parquet")
    assert pd.read_parquet("out.parquet")["=name"].tolist() == cells * 30


def test_kept_text_needs_its_encoding(run):
    FRAME.assign(name="Zoë").to_csv("a.csv", encoding="cp1252")
    assert "--encoding cp1252" in run("cluster a.csv --keep name", 1).err
    assert '"Zoë"' in run("cluster a.csv --keep name --encoding cp1252").out


def test_predict_finds_columns_by_name(run):
    run("cluster points.csv --save m.npz")
    FRAME[::-1].assign(other=9.0)[["y", "other", "x"]].rename(columns=str.upper).to_csv("new.csv")
    assert labels(run("predict m.npz new.csv --plot p.png")) == TRUTH[::-1].tolist()
    FRAME.rename(columns={"y": "north"}).to_csv("new.csv")
    assert "lacks y" in run("predict m.npz new.csv", 1).err
    assert labels(run("predict m.npz new.csv --columns x,north")) == TRUTH.tolist()
    assert "takes 2 column" in run("predict m.npz new.csv --columns x", 1).err
    np.save("new.npy", X)
    assert "no column names" in run("predict m.npz new.npy", 1).err


def test_predict_leaves_out_what_cluster_left_out(run):
    FRAME.to_csv("bare.csv", header=False)
    run("cluster bare.csv --save m.npz")
    FRAME[200:].to_csv("new.csv", header=False)
    assert labels(run("predict m.npz new.csv")) == TRUTH[200:].tolist()


def test_predict_keeps_a_column_that_happens_to_count(run):
    np.save("points.npy", X)
    run("cluster points.npy --save m.npz")
    Path("new.csv").write_text("a,b\n0,14\n1,14\n2,14\n")
    assert labels(run("predict m.npz new.csv")) == [0, 0, 0]


def test_picked_peaks(run):
    first, second = (int(np.flatnonzero(label == TRUTH)[0]) for label in (0, 2))
    run(f"cluster points.csv --method dpc --peaks {first},{second} --save m.npz")
    assert sorted(gpudpc.load("m.npz").peaks_) == sorted([first, second])


@pytest.mark.parametrize(
    "flags", ["", "--plot-kind tree", "--method dpc --plot-kind decision-graph"]
)
def test_pictures(run, flags):
    run(f"cluster points.csv {flags} --plot p.png")
    assert len(np.unique(imread("p.png").reshape(-1, 4)[::7], axis=0)) > 20


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("cluster absent.csv", 1, "absent.csv: There is no such file"),
        ("cluster point*.csv", 1, "no such file"),
        ("cluster points.csv -k 301", 1, "300 distinct rows"),
        ("cluster points.csv -k two", 2, "invalid int"),
        ("cluster points.csv --method kmeans", 2, "graphdpc"),
        ("cluster points.csv --radius 1", 1, "--radius does not apply to --method graphdpc"),
        ("cluster points.csv --method dcmdpc -k 3", 1, "--n-clusters does not apply"),
        ("cluster points.csv --method cdpc --density fuzzy", 1, "--density does not apply"),
        ("cluster points.csv --peaks 1,2", 1, "--peaks does not apply"),
        ("cluster points.csv --method dpc --plot-kind tree", 1, "it is for graphdpc"),
        ("cluster points.csv --angles degrees", 1, "haversine"),
        ("cluster points.csv --memory-limit 10", 1, "bytes"),
    ],
)
def test_failure_is_one_line_and_leaves_no_file(run, line, status, message):
    before = folder()
    assert message in run(f"{line} {ALL_OUTPUTS}", status).err
    assert folder() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o points.csv", "is an input"),
        ("-o soft.csv", "is an input"),
        ("--save hard.csv", "is an input"),
        ("-o a.csv --save ./a.csv", "same file as --output"),
        ("-o absent/a.csv", "cannot write in"),
        ("--save .", "is a folder"),
        ("-o a.xlsx", "must end in"),
        ("--plot a.txt", "must end in"),
    ],
)
def test_destinations_are_checked_before_the_fit(run, monkeypatch, flags, message):
    os.symlink("points.csv", "soft.csv")
    os.link("points.csv", "hard.csv")
    monkeypatch.delattr(Clusterer, "fit")
    before = folder()
    assert message in run(f"cluster points.csv {flags}", 1).err
    assert folder() == before


def test_predict_spares_its_model(run):
    run("cluster points.csv --save model.npy")
    assert "is an input" in run("predict model.npy points.csv -o model.npy", 1).err
    assert "model" in run("predict points.csv points.csv", 1).err


def full_disk(file, *_):
    file.write(b"label\n")
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (full_disk, 1),
        (lambda *_: signal.raise_signal(signal.SIGINT), 130),
        (lambda *_: signal.raise_signal(signal.SIGTERM), 130),
    ],
    ids=["full disk", "Ctrl-C", "kill"],
)
def test_a_stop_during_the_last_file_keeps_the_old_files(run, monkeypatch, fault, status):
    Path("out.npz").write_text("old")
    monkeypatch.setattr("gpudpc.cli.cluster.write_labels", fault)
    before = folder()
    run(f"cluster points.csv {ALL_OUTPUTS}", status)
    assert folder() == before


def test_progress_shows_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "reading" in run("cluster points.csv").err
    assert "reading" not in run("cluster points.csv --no-verbose").err


def test_both_backends(run, backend_name):
    result = run(f"cluster points.csv --backend {backend_name} --save m.npz")
    assert labels(result) == TRUTH.tolist()
    assert f"backend {backend_name}" in result.err
    assert labels(run("predict m.npz points.csv")) == TRUTH.tolist()


def test_demo(run):
    score = re.search(r"digits: (\S+)", run("demo").out)
    assert float(score[1]) > 0.7
    assert imread("gpudpc-demo.png").std() > 0


def test_info_without_cupy(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert re.search(r"cpu: +usable.*\ngpu: +not usable: CuPy.*pip install", run("info").out)
    assert "pip install" in run("cluster points.csv --backend gpu", 1).err


def test_info_with_a_gpu(run, cupy):
    assert re.search("gpu: +usable: .*GB free", run("info").out)


@pytest.mark.parametrize("command", ["", "cluster", "predict", "demo", "info"])
def test_help_imports_nothing_heavy(command):
    line = [sys.executable, "-X", "importtime", "-m", "gpudpc", *command.split(), "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert result.stdout.startswith(f"usage: gpudpc {command}")
    assert not re.search(r"\| +(numpy|sklearn|numba|pyarrow|matplotlib)$", result.stderr, re.M)


def test_a_whole_process_imports_only_what_it_uses(run):
    line = [sys.executable, "-X", "importtime", "-m", "gpudpc", "cluster", "points.csv"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["label", *map(str, TRUTH)]
    assert not re.search(r"\| +(pandas|matplotlib|tqdm|dask)\.", result.stderr)


def test_a_scheduler(run):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        result = run(f"cluster points.csv --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    assert labels(result) == TRUTH.tolist()
