"""Pictures of a fitted model. Each draws on `ax`, or on a new figure, and returns the axes."""

from gpudpc.plot.decision import decision_graph
from gpudpc.plot.dendrogram import tree
from gpudpc.plot.scatter import clusters

__all__ = ["clusters", "decision_graph", "tree"]
