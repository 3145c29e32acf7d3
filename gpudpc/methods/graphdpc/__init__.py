"""GraphDPC: micro-clusters around density peaks, one merge tree, and a test of each split."""

from gpudpc.methods.graphdpc.analysis import Analysis, bytes_per_point
from gpudpc.methods.graphdpc.cutting import cut
from gpudpc.methods.graphdpc.linkage import MergeTree, merge_tree
from gpudpc.methods.graphdpc.small_clusters import analyse

__all__ = ["Analysis", "MergeTree", "analyse", "bytes_per_point", "cut", "merge_tree"]
