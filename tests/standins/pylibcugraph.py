"""A strict stand-in for the part of pylibcugraph 26.10 that gpudpc calls, written from its source.

It raises what the library raises, and `HazardError` where the library would hang or silently give
a wrong answer.
"""

import warnings

import cupy
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

__version__ = "26.10.00"


class ResourceHandle:
    def __init__(self, handle=None):
        pass


class GraphProperties:
    def __init__(self, is_symmetric=False, is_multigraph=False):
        self.is_symmetric, self.is_multigraph = is_symmetric, is_multigraph


def _copy(array, name, dtypes):
    if not hasattr(array, "__cuda_array_interface__"):
        raise TypeError(f"{name} does not have a __cuda_array_interface__ attr")
    if array.ndim != 1 or not array.flags.c_contiguous:
        raise cupy.HazardError(f"The strides of {name} would be ignored")
    if array.dtype not in dtypes:
        raise TypeError(f"Unsupported dtype {array.dtype} for {name}")
    return array.get()


class SGGraph:
    def __init__(
        self,
        resource_handle,
        graph_properties,
        src_or_offset_array,
        dst_or_index_array,
        weight_array=None,
        store_transposed=False,
        renumber=False,
        do_expensive_check=False,
        *,
        vertices_array=None,
    ):
        if not isinstance(resource_handle, ResourceHandle):
            raise TypeError("resource_handle must be a ResourceHandle")
        ids = (np.int32, np.int64)
        heads, tails = _copy(src_or_offset_array, "src", ids), _copy(dst_or_index_array, "dst", ids)
        self.weights = None
        if weight_array is not None:
            self.weights = _copy(weight_array, "weight_array", (np.float32, np.float64))
        if len(heads) != len(tails) or (
            weight_array is not None and len(heads) != len(weight_array)
        ):
            raise ValueError("Invalid input arguments: src size != dst or weights size.")
        if heads.dtype == np.int32 and len(heads) >= 2**31 - 1:
            raise ValueError("Number of edges won't fit in 32-bit integer, using 32-bit type")
        self.size = int(max(heads.max(initial=-1), tails.max(initial=-1))) + 1
        dtypes = {heads.dtype, tails.dtype}
        if vertices_array is not None:
            vertices = _copy(vertices_array, "vertices_array", ids)
            dtypes.add(vertices.dtype)
            if not renumber and not np.array_equal(vertices, np.arange(len(vertices))):
                raise ValueError("Vertex list must be numbered consecutively from 0")
            if self.size > len(vertices):
                raise cupy.HazardError("An edge names a vertex that is not in the graph")
            self.size = len(vertices)
        if len(dtypes) > 1:
            warnings.warn("The graph requires ids of one type, and widens them", stacklevel=2)
        if min(heads.min(initial=0), tails.min(initial=0)) < 0:
            raise cupy.HazardError("A vertex id is negative")

        keys = np.sort(heads.astype(np.int64) * self.size + tails)
        if not graph_properties.is_multigraph and (keys[1:] == keys[:-1]).any():
            raise cupy.HazardError("Parallel edges in a graph that is declared to have none")
        reverse = tails.astype(np.int64) * self.size + heads
        if graph_properties.is_symmetric and not np.array_equal(keys, np.sort(reverse)):
            raise cupy.HazardError("A graph that is declared symmetric is not")
        self.heads, self.tails, self.renumber = heads, tails, renumber


def sssp(resource_handle, graph, source, cutoff, compute_predecessors, do_expensive_check):
    if not compute_predecessors:
        raise ValueError("compute_predecessors must be True for the current release.")
    if not (isinstance(source, int) and isinstance(cutoff, float)):
        raise TypeError("source must be an int, and cutoff a float")
    if not 0 <= source < graph.size:
        raise ValueError("Found invalid vertex in the input sources")
    if graph.weights is None:
        raise RuntimeError("SSSP needs a weighted graph")
    if not (np.isfinite(graph.weights) & (graph.weights >= 0)).all():
        raise cupy.HazardError("A weight is negative or not finite")
    if (graph.heads == source).any() and graph.weights.mean() == 0:
        raise cupy.HazardError("The mean weight is 0, so the search would never end")

    matrix = sparse.csr_array((graph.weights, (graph.heads, graph.tails)), (graph.size,) * 2)
    found, before = csgraph.dijkstra(matrix, indices=source, return_predecessors=True)
    unreached = ~(found < cutoff)
    unreached[source] = False
    found = np.where(unreached, np.finfo(graph.weights.dtype).max, found)
    before = np.where(unreached | (before < 0), -1, before)
    order = np.arange(graph.size)[:: -1 if graph.renumber else 1]
    dtypes = (graph.heads.dtype, graph.weights.dtype, graph.heads.dtype)
    results = (order, found[order], before[order])
    return tuple(
        cupy.asarray(part.astype(dtype)) for part, dtype in zip(results, dtypes, strict=True)
    )
