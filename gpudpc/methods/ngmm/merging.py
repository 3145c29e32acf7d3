"""The spanning forest of the most similar micro-clusters, which is all that merging needs."""

from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array
from gpudpc.backend.runs import batches, owners_of, run_offsets, spans
from gpudpc.methods.clustering import rounded
from gpudpc.methods.ngmm.forest import Forest, Links
from gpudpc.methods.ngmm.similarity import N_PIECES, MicroClusters

_MARGIN = 1 + 1e-9  # a bound rules a pair out only by more than rounding could
_OVERSHOOT = 1.3  # a search that stopped at the cost to beat could never show a higher one
_EARLY_ROUNDS = 2
_PAIR_BYTES = 256


class _Border(NamedTuple):
    """The edges between micro-clusters, each once."""

    heads: Array  # each edge's end in the first of its pair
    pair_of_edge: Array
    pairs: Links  # the adjacent micro-clusters, first < second, with upper bounds on their costs


def best_links(micro: MicroClusters, similarity: str, wanted: Array) -> tuple[Array, Array]:
    """Return the forest's links from the most similar down, between places in the list of cores.

    `wanted` marks the cores of whole components of the graph. The others get no links.
    """
    backend, wanted = micro.backend, wanted[micro.places]
    border = _find_border(micro, wanted)
    pairs = border.pairs
    if similarity == "mean":  # the better this guess, the less work is left
        pairs = pairs.take(backend.xp.argsort(micro.estimates(pairs)))
    links = Forest(backend, micro.count, pairs).links
    if len(links.first) and similarity == "mean":
        links = _pruned_forest(micro, links, border, wanted)
    elif len(links.first):
        links = _complete_forest(micro, links)
    return micro.places[links.first], micro.places[links.second]


def _find_border(micro: MicroClusters, wanted: Array) -> _Border:
    backend, xp, graph, labels = micro.backend, micro.backend.xp, micro.graph, micro.groups.labels
    degrees = graph.offsets[1:] - graph.offsets[:-1]
    own = xp.repeat(xp.where(wanted[labels], labels, micro.count), degrees)
    edges = xp.flatnonzero(own < labels.take(graph.targets))
    heads, tails = owners_of(backend, graph.offsets)[edges], graph.targets[edges]
    keys = micro.keys(labels[heads], labels[tails])
    order = xp.argsort(keys)
    runs = run_offsets(backend, keys[order])
    pair_of_edge = xp.empty(len(keys), np.int32)
    pair_of_edge[order] = owners_of(backend, runs)
    first, second = (labels[ends[order[runs[:-1]]]] for ends in (heads, tails))

    alone = xp.square(graph.lengths[edges]) - xp.log(micro.shares[heads])
    alone -= xp.log(micro.shares[tails])
    ceilings = backend.segment_min(alone, pair_of_edge, len(first))
    return _Border(heads, pair_of_edge, Links(first, second, ceilings))


def _pruned_forest(micro: MicroClusters, guessed: Links, border: _Border, wanted: Array) -> Links:
    """Mend a guessed forest: a pair matters only if it beats the dearest link between its ends.

    A pair's cost is at least the square of its shortest path. The end whose part picked that
    dearest link answers for the pair, and must search as far as the root of the link's cost. For
    the links of the early rounds every micro-cluster does so. A later part is large, and only those
    near its border need to: the path crosses an edge whose two sides have as dear a link between.
    """
    backend, xp = micro.backend, micro.backend.xp
    forest = guess = _forest(micro, micro.costs(guessed))
    radii = xp.sqrt(guess.early_costs(_EARLY_ROUNDS)) * _MARGIN
    late = guess.bottlenecks(border.pairs.first, border.pairs.second, _EARLY_ROUNDS)
    late = -backend.segment_min(-late[border.pair_of_edge], border.heads, len(micro.shares))
    reach = xp.sqrt(xp.maximum(late, 0.0)) * _MARGIN
    known = xp.sort(micro.keys(guessed.first, guessed.second))
    for first, second, gaps in micro.paths.close_groups(micro.graph, micro.groups, radii, reach):
        own, other = guess.climb(first, second)
        answers = (own > other) | ((own == other) & (first < second))
        answers &= wanted[first] & (gaps * gaps <= own * _MARGIN)
        pairs = Links(first, second, gaps * gaps).take(xp.flatnonzero(answers))
        keys = micro.keys(
            xp.minimum(pairs.first, pairs.second), xp.maximum(pairs.first, pairs.second)
        )
        fresh = known[xp.minimum(xp.searchsorted(known, keys), len(known) - 1)] != keys
        forest = _mend(micro, forest, pairs.take(fresh))
    return forest.links


def _mend(micro: MicroClusters, forest: Forest, bounded: Links) -> Forest:
    """Offer the forest pairs with lower bounds, and refine each bound only while it matters."""
    xp, n_pieces = micro.backend.xp, N_PIECES
    pairs, limits = _hopeful(forest, bounded)
    pairs = micro.cheaper_first(micro.lower_bounds(pairs, xp.sqrt(limits) * _OVERSHOOT, n_pieces))
    while True:
        pairs, limits = _hopeful(forest, pairs)
        small = micro.sizes[pairs.first] <= n_pieces * N_PIECES // 2
        if bool(small.any()):
            costs = micro.costs(pairs._replace(costs=limits).take(small))
            forest = _forest(micro, forest.links, costs)
        pairs, limits = _hopeful(forest, pairs.take(~small))
        if not len(limits):
            return forest
        pairs = micro.lower_bounds(pairs, xp.sqrt(limits) * _OVERSHOOT, n_pieces)
        n_pieces *= N_PIECES


def _hopeful(forest: Forest, bounded: Links) -> tuple[Links, Array]:
    """Return the pairs that their lower bounds do not rule out, and the cost each must beat."""
    limits = forest.bottlenecks(bounded.first, bounded.second) * _MARGIN
    hopeful = bounded.costs <= limits
    return bounded.take(hopeful), limits[hopeful]


def _complete_forest(micro: MicroClusters, spanning: Links) -> Links:
    """Weigh every connected pair by the summed similarity, for which distance is no bound."""
    backend, xp, weights = micro.backend, micro.backend.xp, micro.weights
    components = backend.components(micro.count, spanning.first, spanning.second)
    listed = xp.argsort(components).astype(np.int32)
    ends = xp.searchsorted(components[listed], components[listed], "right")
    begins = xp.arange(1, micro.count + 1)
    longest = float(micro.graph.lengths.sum())  # no path is longer than all the edges together
    links = spanning.take(slice(0))
    for part in batches(backend, ends - begins, _PAIR_BYTES):
        owners, later = spans(backend, begins[part], ends[part])
        first, second = listed[part][owners], listed[later]
        pairs = micro.costs(Links(first, second, xp.full(len(first), longest * longest)))
        costs = pairs.costs + xp.log(1 / weights[first] + 1 / weights[second])
        links = _forest(micro, links, pairs._replace(costs=costs)).links
    return links


def _forest(micro: MicroClusters, *parts: Links) -> Forest:
    """Span links with exact costs. Of equal costs, the pair with the denser cores comes first."""
    backend, xp = micro.backend, micro.backend.xp
    links = Links(*(xp.concatenate(columns) for columns in zip(*parts, strict=True)))
    links = links._replace(costs=rounded(backend, links.costs))
    ends = micro.places[links.first], micro.places[links.second]
    order = xp.argsort(micro.keys(xp.minimum(*ends), xp.maximum(*ends)))
    order = order[xp.argsort(links.costs[order], kind="stable")]
    return Forest(backend, micro.count, links.take(order))
