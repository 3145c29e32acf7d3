"""The shape of the package: which way imports point, and what `import gpudpc` loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# A layer may import those after it. The other modules of gpudpc serve the estimators.
LAYERS = ["cli", "estimators", "other", "methods", "index", "backend"]
SHARED = {"checks", "progress"}  # these import nothing from the package


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def depth(name):
    if name in SHARED:
        return len(LAYERS)
    name = {"__main__": "cli", "cuda": "backend"}.get(name, name)
    return LAYERS.index(name if name in LAYERS else "other")


def test_imports_point_one_way():
    wrong = [
        f"{path.relative_to(ROOT)} imports {module}"
        for path in (ROOT / "gpudpc").rglob("*.py")
        for module in imported_modules(path)
        if module.startswith("gpudpc.")
        and depth(module.split(".")[1]) < depth(Path(path.relative_to(ROOT).parts[1]).stem)
    ]
    assert not wrong


@pytest.mark.parametrize(
    ("folder", "barred"),
    [
        ("cpu_fallback", ("gpudpc",)),
        ("gpudpc/cli", ("cpu_fallback", "cupy", "numba")),
        ("gpudpc/cuda", ("cpu_fallback", "numba")),
        ("gpudpc/estimators", ("cpu_fallback", "cupy", "gpudpc.cuda", "numba")),
        ("gpudpc/methods", ("cpu_fallback", "cupy", "gpudpc.cuda")),
        ("gpudpc/index", ("cpu_fallback", "cupy", "gpudpc.cuda", "numba")),
    ],
)
def test_backends_are_reached_only_through_the_protocol(folder, barred):
    modules = {m for path in (ROOT / folder).rglob("*.py") for m in imported_modules(path)}
    assert modules
    assert not [module for module in modules if module.startswith(barred)]


def test_a_cpu_fit_loads_no_optional_library():
    code = (
        "import sys, gpudpc\n"
        "gpudpc.GraphDPC(backend='cpu').fit([[0.0], [1.0], [5.0]])\n"
        "print(*{'cupy', 'matplotlib', 'dask', 'distributed'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not run.stdout.strip()
