"""Open a saved model."""

import os

import gpudpc
from gpudpc.estimators.base import Clusterer
from gpudpc.model_file import read_model

_METHODS = ("DCMDPC", "DPC", "FCDPC", "GraphDPC", "NGMM")


def load(path: str | os.PathLike[str]) -> Clusterer:
    """Return the fitted estimator that `save` wrote to a file. No code in the file is run.

    It predicts and recuts on a GPU where there is one (unless it has `backend="cpu"`), and on the
    CPU otherwise. Its fitted attributes are NumPy arrays.
    """
    sections = read_model(path)
    try:
        method = _METHODS[_METHODS.index(sections["model"]["method"])]
        return getattr(gpudpc, method)._from_sections(sections)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is not a whole gpudpc model file: {error!r}.") from error
