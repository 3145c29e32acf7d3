"""Searches through a real Dask cluster give the labels of one machine."""

import os
import pickle
import time

import numpy as np
import pytest
from sklearn.base import clone

import gpudpc
from bench.workloads import blobs, embeddings

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def searches_run(client):
    return client.run_on_scheduler(
        lambda dask_scheduler: getattr(
            dask_scheduler.task_prefixes.get("answer"), "state_counts", {}
        ).get("memory", 0)
    )


@pytest.mark.parametrize("method", ["GraphDPC", "NGMM", "DPC", "FCDPC", "DCMDPC"])
@pytest.mark.parametrize(
    ("X", "neighbors"),
    [
        (blobs(1500, 2)[0], "auto"),
        (embeddings(900, 20)[0], "exact"),
        (embeddings(900, 20)[0], "approximate"),
        (embeddings(3200, 80)[0], "approximate"),
    ],
    ids=["tree", "tiles", "cells", "sketches"],
)
def test_labels_equal_those_of_one_machine(client, method, X, neighbors):
    alone = getattr(gpudpc, method)(neighbors=neighbors).fit(X)
    before = searches_run(client)
    spread = clone(alone).set_params(client=client).fit(X)
    assert searches_run(client) > before
    np.testing.assert_array_equal(spread.labels_, alone.labels_)
    np.testing.assert_array_equal(spread.predict(X + 0.1), alone.predict(X + 0.1))
    assert spread.recall_ == alone.recall_


def test_clones_pickles_and_files_do_not_hold_the_client(client, tmp_path):
    X = blobs(600, 2)[0]
    model = gpudpc.DPC(3, client=client).fit(X)
    assert clone(model).client == client.scheduler.address
    assert pickle.loads(pickle.dumps(model)).client == client.scheduler.address
    np.testing.assert_array_equal(clone(model).fit_predict(X), model.labels_)
    model.save(tmp_path / "model.npz")
    assert gpudpc.load(tmp_path / "model.npz").client is None


def test_a_worker_may_stop_in_mid_run(client, tmp_path):
    marker = tmp_path / "stopped"

    class StopOnce(distributed.WorkerPlugin):
        """Ends the first worker that starts a second search."""

        started = 0

        def transition(self, key, start, finish, **_):
            if "answer" in str(key) and finish == "executing":
                self.started += 1
                if self.started == 2:
                    try:
                        os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
                    except FileExistsError:
                        return
                    os._exit(1)

    X = embeddings(4000, 20)[0]
    client.register_plugin(StopOnce(), name="stop")
    labels = gpudpc.GraphDPC(client=client).fit_predict(X)
    assert marker.exists()
    np.testing.assert_array_equal(labels, gpudpc.GraphDPC().fit_predict(X))


def test_a_fit_leaves_nothing_on_the_cluster(client):
    gpudpc.DPC(3, client=client).fit(blobs(600, 2)[0])
    for _ in range(100):
        if not (held := client.who_has()):
            break
        time.sleep(0.1)
    assert not held


def test_something_else_as_client_is_refused():
    with pytest.raises(ValueError, match="client must be"):
        gpudpc.DPC(client=4).fit([[0.0], [1.0]])
