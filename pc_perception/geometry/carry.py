"""Carry the samples' labels back to every point."""

import numpy as np
from numba import prange

from pc_perception.cloud.cloud import INVALID_LABEL
from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import parallel_kernel
from pc_perception.geometry.neighbours import nearest_neighbours
from pc_perception.geometry.sampling import VoxelSample
from pc_perception.geometry.surface import Surface

_CANDIDATES = 9  # A voxel of a surface and the ring around it.
_COLOUR_WEIGHT = 3.0  # Voxel sizes that a full change of one colour channel counts as.
_TRUSTED_REACH = 4.0  # In voxel sizes; a stray beyond it loses confidence with distance.


def carry_to_points(
    xyz: Array,
    rgb: Array | None,
    sample: VoxelSample,
    surface: Surface,
    colours: Array | None,
    scores: Array,
) -> tuple[Array, Array]:
    """Turn (samples, classes) scores into each point's uint8 label and float32 confidence.

    Inside a region a point takes its voxel's label. Where two labels meet it goes by the nearby
    samples that are closest in place and colour, so edges are finer than the voxels.
    """
    anchors = np.full(len(sample.centroids), -1, np.int32)
    anchors[sample.chosen] = np.arange(len(sample.chosen))
    trust = np.ones(len(anchors), np.float32)
    if len(left_out := np.flatnonzero(anchors < 0)):
        centroids = sample.centroids.take(left_out, axis=0)
        anchors[left_out] = nearest = nearest_neighbours(surface.xyz, 1, centroids)[:, 0]
        gaps_m = np.linalg.norm(centroids - surface.xyz.take(nearest, axis=0), axis=1)
        trust[left_out] = 1 / np.maximum(gaps_m / (_TRUSTED_REACH * sample.voxel_size_m), 1)

    # One space for place and colour, in voxel sizes.
    scale = np.float32(1 / sample.voxel_size_m)
    looks = np.zeros((len(surface.xyz), 6), np.float32)
    looks[:, :3] = surface.xyz * scale
    if rgb is None or colours is None:
        rgb = np.empty((0, 3), np.uint8)
    else:
        looks[:, 3:] = colours[:, :3] * _COLOUR_WEIGHT

    best = scores.argmax(1).astype(np.uint8)
    ring = np.ascontiguousarray(surface.neighbours[:, :_CANDIDATES])
    on_edge = (best.take(ring) != best[:, None]).any(1)
    labels, confidence = np.empty(len(xyz), np.uint8), np.empty(len(xyz), np.float32)
    voxels = (sample.voxel_of, anchors, trust)
    _carry(
        xyz,
        rgb,
        sample.centre,
        scale,
        *voxels,
        looks,
        ring,
        on_edge,
        best,
        scores,
        labels,
        confidence,
    )
    return labels, confidence


@parallel_kernel
def _carry(
    xyz: Array,
    rgb: Array,
    centre: Array,
    scale: float,
    voxel_of: Array,
    anchors: Array,
    trust: Array,
    looks: Array,
    ring: Array,
    on_edge: Array,
    best: Array,
    scores: Array,
    labels: Array,
    confidence: Array,
) -> None:
    tint = np.float32(_COLOUR_WEIGHT / 255)
    for row in prange(len(xyz)):
        if voxel_of[row] < 0:
            labels[row], confidence[row] = INVALID_LABEL, 0
            continue
        voxel = np.uint32(voxel_of[row])
        source = anchor = np.uint32(anchors[voxel])
        if on_edge[anchor]:
            x = (xyz[row, 0] - centre[0]) * scale
            y = (xyz[row, 1] - centre[1]) * scale
            z = (xyz[row, 2] - centre[2]) * scale
            red = green = blue = np.float32(0)
            if len(rgb):
                red, green, blue = rgb[row, 0] * tint, rgb[row, 1] * tint, rgb[row, 2] * tint
            least = np.float32(np.inf)
            for slot in range(ring.shape[1]):
                other = np.uint32(ring[anchor, slot])
                place = (
                    (looks[other, 0] - x) ** 2
                    + (looks[other, 1] - y) ** 2
                    + (looks[other, 2] - z) ** 2
                )
                colour = (
                    (looks[other, 3] - red) ** 2
                    + (looks[other, 4] - green) ** 2
                    + (looks[other, 5] - blue) ** 2
                )
                if place + colour < least:
                    least, source = place + colour, other
        labels[row] = best[source]
        confidence[row] = scores[source, best[source]] * trust[voxel]
