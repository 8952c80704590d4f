"""3D-GCN's convolution (Lin, Huang and Wang, CVPR 2020), as in the authors' code."""

from torch import Tensor

from pc_perception.ops.dispatch import is_fused
from pc_perception.ops.edge_max import GATE, edge_max
from pc_perception.ops.graph_pool import gather


def gcn_conv(
    support_part: Tensor, centre_part: Tensor, index: Tensor, directions: Tensor, kernel: Tensor
) -> Tensor:
    """out_i = centre_part_i + sum over supports of max_j relu(cos(d_ij, kernel)) support_part_j.

    `support_part` is (batch, points, supports * channels), `centre_part` (batch, points, channels),
    `directions` (batch, points, k, 3) and `kernel` (3, supports * channels), both of unit length.
    """
    if is_fused(support_part):
        strongest = edge_max(GATE, support_part, index, directions, kernel)
    else:
        strongest = ((directions @ kernel).relu() * gather(support_part, index)).amax(2)
    if strongest.shape != centre_part.shape:
        strongest = strongest.unflatten(2, (-1, centre_part.shape[2])).sum(2)
    return centre_part + strongest
