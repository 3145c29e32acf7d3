"""Data and estimators that the tests of whole jobs share."""

import numpy as np

import gpudpc

ESTIMATORS = ["GraphDPC", "NGMM", "DPC", "FCDPC", "DCMDPC"]
COUNTED = ESTIMATORS[:4]
WITH_PEAKS = ESTIMATORS[1:4]


def make(name, n_clusters=None, **parameters):
    """Build an estimator on the CPU unless told otherwise; DCMDPC takes no count."""
    if name in COUNTED:
        parameters["n_clusters"] = n_clusters
    return getattr(gpudpc, name)(**{"backend": "cpu", **parameters})


def blobs(n_columns=2, seed=0, sizes=(120, 100, 80), apart=14.0):
    """Return shuffled unit Gaussians, and labels that fall by size as a model's do."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    # Every column parts the centres, so that scaling a column does not blow up bare noise.
    places = (np.arange(len(sizes))[:, None] + np.arange(n_columns)) % len(sizes)
    return places[truth] * apart + rng.normal(size=(len(truth), n_columns)), truth
