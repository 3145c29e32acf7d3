"""The mean of similarities that are held as costs."""

from gpudpc.backend.core import Array, Backend


def mean_cost(backend: Backend, costs: Array, shares: Array, groups: Array, n_groups: int) -> Array:
    """Return -log of each group's sum of share times exp(-cost). A group's shares add up to 1.

    The result keeps its relative precision both where exp rounds to 1 and where it underflows.
    """
    xp = backend.xp
    least = backend.segment_min(costs, groups, n_groups)
    excess = least[groups] - costs
    change = backend.segment_sum(shares * xp.expm1(excess), groups, n_groups)
    logs = xp.log1p(xp.maximum(change, -0.5))
    if bool((change < -0.5).any()):
        kept = backend.segment_sum(shares * xp.exp(excess), groups, n_groups)
        logs = xp.where(change < -0.5, xp.log(kept), logs)
    return least - logs
