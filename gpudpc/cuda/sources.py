"""Read the kernel files: their text, their signatures and how they are compiled."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

C_TYPES: dict[str, np.dtype] = {
    "bool": np.dtype(np.bool_),
    "signed char": np.dtype(np.int8),
    "unsigned char": np.dtype(np.uint8),
    "short": np.dtype(np.int16),
    "unsigned short": np.dtype(np.uint16),
    "int": np.dtype(np.int32),
    "unsigned int": np.dtype(np.uint32),
    "long long": np.dtype(np.int64),
    "unsigned long long": np.dtype(np.uint64),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}

_FOLDER = files("gpudpc.cuda") / "kernels"
_INCLUDE = re.compile(r'^#include "(\w+\.cuh)"$', re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r'extern\s+"C"\s+__global__\s+void\s+(\w+)\s*\(([^)]*)\)')


class Parameter(NamedTuple):
    """One parameter of a kernel."""

    name: str
    type: str  # a key of C_TYPES, or a type variable
    is_array: bool


@cache
def source(file: str) -> str:
    """Return `file.cu` as one text. Headers are pasted in, so CuPy's cache sees them change."""
    return _read("common.cuh") + _read(f"{file}.cu")


@cache
def signatures(file: str) -> dict[str, tuple[Parameter, ...]]:
    """Return the parameters of each kernel in a file."""
    return {
        name: tuple(_parameter(text) for text in parameters.split(","))
        for name, parameters in _KERNEL.findall(_COMMENT.sub("", source(file)))
    }


def compile_options(file: str, macros: dict[str, str]) -> tuple[str, ...]:
    """Return the compiler's options. A type variable that `macros` leaves open is double."""
    macros = dict.fromkeys(_type_variables(file), "double") | macros
    # A fused multiply-add rounds once where the CPU rounds twice.
    return ("--fmad=false", *(f"-D{name}={value}" for name, value in sorted(macros.items())))


@cache
def _type_variables(file: str) -> frozenset[str]:
    types = {parameter.type for kernel in signatures(file).values() for parameter in kernel}
    return frozenset(types - C_TYPES.keys())


def _read(name: str) -> str:
    text = (_FOLDER / name).read_text(encoding="utf-8")
    return _INCLUDE.sub(lambda match: _read(match[1]), text)


def _parameter(text: str) -> Parameter:
    words = re.findall(r"\w+", text)
    *type_words, name = (
        word for word in words if word not in ("const", "volatile", "__restrict__")
    )
    return Parameter(name, " ".join(type_words), "*" in text)
