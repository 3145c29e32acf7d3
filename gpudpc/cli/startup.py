"""Start sooner. A small job is nearly all imports, and these steps take a third off them."""

import atexit
import gc
import sys
from importlib import import_module

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


class _WithoutPandas:
    """An import finder that makes pandas look as if it were not installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("No module named 'pandas'", name=name)


def hasten() -> None:
    """Tune a process that runs one command and nothing else."""
    # Imports make many objects and no garbage, and the exit frees them all anyway.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    # scikit-learn and Arrow each look for pandas once, and load it if it is there. No command
    # uses it, so it is hidden while they look.
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        import_module("sklearn")
        import_module("pyarrow").array([0])
    finally:
        sys.meta_path.remove(finder)
