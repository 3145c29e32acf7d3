"""A fixture that gives a test each backend and engine for shortest paths."""

import importlib
import sys

import pytest

from tests.conftest import has_real_gpu


@pytest.fixture
def pylibcugraph(cupy, monkeypatch):
    """The real library on a GPU that has it, and the stand-in where there is no GPU."""
    if has_real_gpu():
        return pytest.importorskip("pylibcugraph")
    library = importlib.import_module("tests.standins.pylibcugraph")
    monkeypatch.setitem(sys.modules, "pylibcugraph", library)
    return library


@pytest.fixture(params=["cpu", "gpu", "cugraph"])
def engine(request):
    """The values for `backend=` and `geodesics=`."""
    if request.param == "cugraph":
        request.getfixturevalue("pylibcugraph")
        return {"backend": "gpu", "geodesics": "cugraph"}
    if request.param == "gpu":
        request.getfixturevalue("cupy")
    return {"backend": request.param, "geodesics": "native"}
