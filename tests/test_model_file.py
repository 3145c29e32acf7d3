"""Saved models: what they keep, and what a bad file gets."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpudpc
from bench.workloads import blobs, embeddings

METHODS = ["GraphDPC", "NGMM", "DPC", "FCDPC", "DCMDPC"]
FIXTURES = Path(__file__).parent / "fixtures"


def fitted_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def saved_and_loaded(model, folder):
    model.save(folder / "model")
    return gpudpc.load(folder / "model")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        (pd.DataFrame(blobs(400, 2)[0], columns=["a", "b"]), {"scale": "standard"}),
        (embeddings(400, 70)[0], {"metric": "cosine", "neighbors": "approximate"}),
        ((blobs(400, 3)[0] * 9).astype(np.int64) + 2**60, {"n_jobs": np.int32(1)}),
    ],
    ids=["frame", "embeddings", "integers"],
)
def test_a_loaded_or_unpickled_model_is_whole(method, X, parameters, tmp_path):
    model = getattr(gpudpc, method)(**parameters).fit(X, sample_weight=np.arange(400) % 4)
    new = X[::3] + 1
    for copy in saved_and_loaded(model, tmp_path), pickle.loads(pickle.dumps(model)):
        assert type(copy) is type(model)
        assert copy.get_params() == model.get_params()
        np.testing.assert_equal(fitted_attributes(copy), fitted_attributes(model))
        np.testing.assert_array_equal(copy.predict_proba(new), model.predict_proba(new))
        if method != "DCMDPC":
            recut = copy.recut(7)
            np.testing.assert_equal(fitted_attributes(recut), fitted_attributes(model.recut(7)))
            np.testing.assert_array_equal(recut.cluster_centers_, np.asarray(X)[recut.peaks_])


@pytest.mark.parametrize("method", METHODS)
def test_files_of_version_1_still_open(method):
    model = gpudpc.load(FIXTURES / f"version1-{method}.npz")
    stored = np.load(FIXTURES / "version1-rows.npz")
    np.testing.assert_array_equal(model.labels_, stored[method])
    np.testing.assert_array_equal(model.predict(stored["X"]), stored[method])
    if method != "DCMDPC":
        assert model.recut(2).n_clusters_ == 2


@pytest.mark.parametrize(
    ("name", "has_sketches"), [("version1-approximate.npz", False), ("version2-sketches.npz", True)]
)
def test_a_stored_approximate_index_still_predicts(name, has_sketches):
    stored = np.load(FIXTURES / name)
    rows = stored["index.points"][stored["training.row_points"]]
    model = gpudpc.load(FIXTURES / name)
    effort = model._fitted().index.effort
    assert effort.n_probes > 0
    assert (effort.spares > 0) == has_sketches
    np.testing.assert_array_equal(model.predict(rows + np.float32(0.01)), model.labels_)


@pytest.fixture
def path(tmp_path):
    gpudpc.DPC(3).fit(blobs(300, 2)[0]).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, **changes):
    members = dict(np.load(path)) | changes
    np.savez(path, **{name: array for name, array in members.items() if array is not None})


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_cut_off_file(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="cut off"):
        gpudpc.load(path)


def test_a_changed_byte(path):
    content = bytearray(path.read_bytes())
    content[content.index(np.load(path)["index.points"].tobytes()) + 9] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        gpudpc.load(path)


@pytest.mark.parametrize("member", ["header", "index.ids", "clustering.labels"])
def test_a_missing_member(path, member):
    rewrite(path, **{member: None})
    with pytest.raises(ValueError, match=r"not a (whole )?gpudpc model"):
        gpudpc.load(path)


def test_a_newer_file(path):
    header = json.loads(np.load(path)["header"].tobytes()) | {"version": 99}
    rewrite(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        gpudpc.load(path)


def test_a_pickle_in_a_file_is_never_run(path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (path.with_name("ran"),)

    rewrite(path, **{"index.ids": np.array([Touch()])})
    with pytest.raises(ValueError, match="not a gpudpc model"):
        gpudpc.load(path)
    assert not path.with_name("ran").exists()


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupted(file, **_):
        file.write(b"half")
        raise KeyboardInterrupt

    before, model = path.read_bytes(), gpudpc.load(path)
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
