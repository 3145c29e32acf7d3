"""Every kernel file compiles for a real GPU. NVRTC needs no driver, so this runs anywhere."""

import re
from pathlib import Path

import pytest

import gpudpc.cuda
from gpudpc.cuda.sources import compile_options, signatures, source

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")

FILES = sorted(path.stem for path in Path(gpudpc.cuda.__file__).parent.glob("kernels/*.cu"))
VARIANTS = [
    *((file, {}) for file in FILES),
    *((file, {"Real": "float"}) for file in ("distances", "scan", "sorting")),
    *(("segments", {"Value": value}) for value in ("int", "long long")),
    ("tree_build", {"Value": "int"}),
    *(("tree_search", {"D": d, "K": k}) for d, k in ((1, 0), (3, 1), (8, 32))),
]


def compiled(code, options, architecture="sm_90"):
    """Return the PTX and the log, compiling as CuPy does: C++17 and flush-to-zero."""
    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernel.cu", 0, [], [])
    options = (*options, f"-arch={architecture}", "--std=c++17", "-ftz=true")
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [x.encode() for x in options])

    def read(what):
        text = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.decode().rstrip("\0")

    log = read("ProgramLog")
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    ptx = read("PTX")
    nvrtc.nvrtcDestroyProgram(program)
    return ptx, log


def fusable(ptx):
    """List the fused operations, and those that the assembler would be free to fuse."""
    return re.findall(r"\b(?:fma\.\S*f(?:32|64)|(?:mul|add|sub)(?:\.ftz)?\.f(?:32|64))\b", ptx)


@pytest.mark.parametrize(("file", "macros"), VARIANTS, ids=str)
def test_kernels_compile_cleanly_with_no_fused_arithmetic_or_float_atomics(file, macros):
    options = compile_options(file, macros)
    ptx, log = compiled(source(file), options)
    assert "warning" not in log
    assert set(re.findall(r"\.entry (\w+)", ptx)) == signatures(file).keys()
    assert not re.search(r"\b(atom|red)\.\S*add\S*\.f(32|64)", ptx)

    # CUDA's own exp and log use fused operations inside, and promise no exact bits.
    plain = re.sub(r"\b(exp|expm1|log|log1p)\(", "sqrt(", source(file))
    assert not fusable(compiled(plain, options, "compute_75")[0])


def test_the_check_sees_fused_arithmetic_without_the_option():
    options = [option for option in compile_options("distances", {}) if "fmad" not in option]
    assert fusable(compiled(source("distances"), options, "compute_75")[0])


@pytest.mark.parametrize(("d", "k"), [(2, 1), (3, 12), (8, 32)])
def test_the_tree_search_keeps_its_results_in_registers(d, k):
    options = compile_options("tree_search", {"D": d, "K": k})
    assert ".local" not in compiled(source("tree_search"), options, "compute_90")[0]
