"""The stand-in for CuPy refuses what CuPy would, and allows nothing that CuPy lacks."""

import importlib.util
import inspect

import numpy as np
import pytest

from tests.standins import cupy as xp

REFUSED = {
    "conversion to NumPy": lambda a, i: np.asarray(a),
    "a host operand": lambda a, i: a + np.ones(3),
    "a host operand on the left": lambda a, i: np.ones(3) * a,
    "a list as an operand": lambda a, i: xp.maximum(a, [1, 2, 3]),
    "a host array in a function": lambda a, i: xp.sum(np.ones(3)),
    "a host array among arrays": lambda a, i: xp.concatenate([a, np.ones(3)]),
    "a host array assigned": lambda a, i: a.__setitem__(slice(None), np.ones(3)),
    "a device index into a host array": lambda a, i: np.ones(3)[i],
    "a device scalar as a size": lambda a, i: xp.zeros(i.max()),
    "a device scalar as a count": lambda a, i: range(i.max()),
    "lexsort of a tuple": lambda a, i: xp.lexsort((a, a)),
    "unique along an axis": lambda a, i: xp.unique(a, axis=0),
    "a keyword that CuPy lacks": lambda a, i: xp.max(a, initial=0),
    "a masked ufunc": lambda a, i: xp.add(a, a, where=a > 0),
    "an unstable sort": lambda a, i: xp.argsort(a, kind="quicksort"),
    "a function that CuPy lacks": lambda a, i: xp.errstate,
    "a ufunc method that CuPy lacks": lambda a, i: xp.minimum.accumulate(a),
    "text": lambda a, i: xp.asarray(["a"]),
    "host data through DLPack": lambda a, i: xp.from_dlpack(np.ones(3)),
}
HAZARDS = {
    "a negative index": lambda a, i: a[i - 1],
    "two values for one place": lambda a, i: a.__setitem__(i, a + 1),
    "a scatter that reads its target": lambda a, i: a.__setitem__(xp.arange(3), a[::-1]),
    "atomic sums of fractions": lambda a, i: xp.add.at(a, i, a),
    "a weighted count of fractions": lambda a, i: xp.bincount(i, a),
    "a loop over values": lambda a, i: list(xp.zeros(1000)),
    "a half-precision reduction": lambda a, i: xp.dot(*[a.astype(np.float16)] * 2),
}


@pytest.fixture
def arrays():
    return xp.asarray([0.5, 1.5, 2.5]), xp.asarray([0, 0, 2])


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(arrays, case):
    with pytest.raises((TypeError, ValueError, AttributeError, NotImplementedError, IndexError)):
        REFUSED[case](*arrays)


@pytest.mark.parametrize("case", HAZARDS)
def test_hazards(arrays, case):
    with pytest.raises(xp.HazardError):
        HAZARDS[case](*arrays)


def test_scalars_stay_on_the_device_and_fresh_memory_is_not_zero(arrays):
    a, i = arrays
    for scalar in (a.sum(), a[1], xp.count_nonzero(i), (a > 0).all(), a.argmax()):
        assert isinstance(scalar, xp.ndarray)
        assert scalar.shape == ()
    assert np.isnan(xp.empty(4).get()).all()


def test_sums_and_exp_differ_from_numpy_in_the_last_bits_only():
    values = np.random.default_rng(0).random(1000)
    for name in ("exp", "cumsum"):
        ours, theirs = getattr(xp, name)(xp.asarray(values)).get(), getattr(np, name)(values)
        assert 0 < np.abs(ours / theirs - 1).max() < 1e-14


@pytest.mark.skipif(importlib.util.find_spec("cupy") is None, reason="CuPy is not installed")
def test_everything_allowed_is_in_cupy():
    """CuPy imports without a driver, so this needs no GPU."""
    import cupy

    for name, function in xp.FUNCTIONS.items():
        ours = list(inspect.signature(function).parameters)
        theirs = getattr(cupy, name)
        if name not in ("matmul", "empty_like"):  # these two do not show their signatures
            assert ours == list(inspect.signature(theirs).parameters)[: len(ours)], name
    assert all(isinstance(getattr(cupy, name), cupy.ufunc) for name in xp.UFUNCS)
    for ours, theirs in (
        (xp.ndarray, cupy.ndarray),
        (xp.cuda, cupy.cuda),
        (xp.cuda.runtime, cupy.cuda.runtime),
        (type(xp.get_default_memory_pool()), cupy.cuda.MemoryPool),
    ):
        names = vars(ours).keys() - {"cublas"}  # which loads a library that may be absent
        assert not [name for name in names if name[0] != "_" and not hasattr(theirs, name)]
