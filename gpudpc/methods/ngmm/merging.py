"""The spanning forest of the most similar micro-clusters, which is all that merging needs."""

import numpy as np

from gpudpc.backend import Array
from gpudpc.methods.clustering import rounded
from gpudpc.methods.ngmm.forest import Forest, Links
from gpudpc.methods.ngmm.segments import batches, offsets_of, owners_of, run_offsets
from gpudpc.methods.ngmm.similarity import MicroClusters

_MARGIN = 1 + 1e-9  # a bound rules a pair out only by more than rounding could
_OVERSHOOT = 1.25  # a search that stopped at the cost to beat could never show a higher one
_BRANCHING = 8
_PAIR_BYTES = 256


def best_links(micro: MicroClusters, similarity: str) -> Links:
    """Return the forest's links from the most similar down, between places in the list of cores."""
    heads, tails, lengths = _border(micro)
    adjacent, guesses, pair_of_edge = _adjacent(micro, heads, tails, lengths)
    order = micro.backend.xp.argsort(guesses)
    guessed = Forest(micro.backend, micro.count, adjacent.take(order))
    known = adjacent.take(micro.backend.xp.sort(order[guessed.chosen]))
    if similarity == "mean":
        links = _pruned_forest(micro, known, adjacent, heads, pair_of_edge)
    else:
        links = _complete_forest(micro, known)
    return Links(micro.places[links.first], micro.places[links.second], links.costs)


def _border(micro: MicroClusters) -> tuple[Array, Array, Array]:
    """Return the ends and lengths of the edges that lead into a later micro-cluster."""
    graph, labels = micro.graph, micro.groups.labels
    heads = owners_of(micro.backend, graph.offsets)
    edges = micro.backend.xp.flatnonzero(labels.take(heads) < labels.take(graph.targets))
    return heads[edges], graph.targets[edges], graph.lengths[edges]


def _adjacent(
    micro: MicroClusters, heads: Array, tails: Array, lengths: Array
) -> tuple[Links, Array, Array]:
    """Return the sorted adjacent pairs with upper bounds, a guess at each cost, each edge's pair."""
    backend, xp, labels = micro.backend, micro.backend.xp, micro.groups.labels
    keys = labels[heads].astype(np.int64) * micro.count + labels[tails]
    order = xp.argsort(keys)
    runs = run_offsets(backend, keys[order])
    pairs, n_pairs = xp.empty(len(keys), np.int32), len(runs) - 1
    pairs[order] = owners_of(backend, runs)
    samples = order[runs[:-1]]
    first, second = labels[heads[samples]], labels[tails[samples]]

    squares = lengths * lengths
    alone = squares - xp.log(micro.shares[heads]) - xp.log(micro.shares[tails])
    ceilings = backend.segment_min(alone, pairs, n_pairs)
    # A pair is close if a large part of its points are joined. The guess only orders the work.
    n_edges = runs[1:] - runs[:-1]
    rarity = micro.sizes[first].astype(np.float64) * micro.sizes[second] / n_edges
    guesses = backend.segment_sum(squares, pairs, n_pairs) / n_edges * xp.sqrt(rarity)
    return Links(first, second, ceilings), xp.minimum(guesses, ceilings), pairs


def _pruned_forest(
    micro: MicroClusters, guessed: Links, adjacent: Links, heads: Array, pair_of_edge: Array
) -> Links:
    """Mend a guessed forest: a pair matters only if it beats the dearest link between its ends.

    The shortest path of such a pair crosses the border of two adjacent micro-clusters with as dear
    a link between them. So only the surroundings of each border need a search, as far as the root
    of that link's cost.
    """
    backend, xp = micro.backend, micro.backend.xp
    forest = _forest(micro, guessed._replace(costs=micro.costs(*guessed)))
    reaches = xp.sqrt(forest.bottlenecks(adjacent.first, adjacent.second)) * _MARGIN
    reach = -backend.segment_min(-reaches[pair_of_edge], heads, len(micro.shares))
    known = guessed.first.astype(np.int64) * micro.count + guessed.second
    if not len(known):
        return forest.links
    for first, second, gaps in micro.paths.close_groups(
        micro.graph, micro.groups, xp.maximum(reach, 0.0)
    ):
        keys = first.astype(np.int64) * micro.count + second
        order = xp.argsort(keys)
        keys = keys[order]
        fresh = known[xp.minimum(xp.searchsorted(known, keys), len(known) - 1)] != keys
        forest = _mend(micro, forest, Links(first, second, gaps * gaps).take(order[fresh]))
    return forest.links


def _mend(micro: MicroClusters, forest: Forest, bounded: Links) -> Forest:
    """Offer the forest sorted pairs with lower bounds, refining each bound only while it matters."""
    xp = micro.backend.xp
    limits = forest.bottlenecks(bounded.first, bounded.second) * _MARGIN
    n_pieces = _BRANCHING
    hopeful = bounded.costs <= limits
    first, second, limits = bounded.first[hopeful], bounded.second[hopeful], limits[hopeful]
    coarse = xp.arange(len(first))
    hopeful = xp.ones(len(first), bool)
    while len(coarse):
        radii = xp.sqrt(limits[coarse]) * _OVERSHOOT
        bounds = micro.lower_bounds(first[coarse], second[coarse], radii, n_pieces)
        hopeful[coarse] = bounds <= limits[coarse]
        coarse = coarse[hopeful[coarse] & (micro.sizes[first[coarse]] > 2 * n_pieces)]
        n_pieces *= _BRANCHING
    first, second, limits = first[hopeful], second[hopeful], limits[hopeful]
    return _forest(micro, forest.links, Links(first, second, micro.costs(first, second, limits)))


def _complete_forest(micro: MicroClusters, spanning: Links) -> Links:
    """Weigh every connected pair by the summed similarity, for which distance is no bound."""
    backend, xp, weights = micro.backend, micro.backend.xp, micro.weights
    components = backend.components(micro.count, spanning.first, spanning.second)
    listed = xp.argsort(components, kind="stable").astype(np.int32)
    ends = xp.searchsorted(components[listed], components[listed], "right")
    n_later = ends - xp.arange(1, micro.count + 1)
    # No path is longer than all the edges together.
    longest = float(micro.graph.lengths.sum())
    links = spanning.take(slice(0))
    for part in batches(backend, n_later, _PAIR_BYTES):
        offsets = offsets_of(backend, n_later[part])
        owner = owners_of(backend, offsets)
        first = listed[owner + part.start]
        second = listed[xp.arange(len(owner)) - offsets[owner] + owner + part.start + 1]
        costs = micro.lower_bounds(first, second, xp.full(len(first), longest), len(micro.shares))
        costs += xp.log(1 / weights[first] + 1 / weights[second])
        links = _forest(micro, links, Links(first, second, costs)).links
    return links


def _forest(micro: MicroClusters, *parts: Links) -> Forest:
    """Span links with exact costs. Of equal costs, the pair with the denser cores comes first."""
    backend, xp = micro.backend, micro.backend.xp
    links = Links(*(xp.concatenate(columns) for columns in zip(*parts, strict=True)))
    links = links._replace(costs=rounded(backend, links.costs))
    ends = micro.places[links.first], micro.places[links.second]
    order = xp.argsort(xp.minimum(*ends).astype(np.int64) * micro.count + xp.maximum(*ends))
    order = order[xp.argsort(links.costs[order], kind="stable")]
    return Forest(backend, micro.count, links.take(order))
