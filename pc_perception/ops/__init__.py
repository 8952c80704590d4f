"""Graph operators. Each has a plain torch definition and a fused CPU kernel that equals it."""

from pc_perception.ops.dispatch import plain_torch
from pc_perception.ops.edge_conv import edge_conv
from pc_perception.ops.gcn_conv import gcn_conv
from pc_perception.ops.graph_pool import gather, graph_max_pool
from pc_perception.ops.knn import knn_features, knn_xyz

__all__ = [
    "edge_conv",
    "gather",
    "gcn_conv",
    "graph_max_pool",
    "knn_features",
    "knn_xyz",
    "plain_torch",
]
