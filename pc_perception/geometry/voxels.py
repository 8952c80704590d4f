"""A sparse voxel grid: which points share a cell, and each cell's means."""

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import inlined, kernel

_REACH = 2**20 - 1  # Cells from the centre along an axis, so that three fit one integer.
_CHUNK = 2048  # Keys are made in chunks: that loop vectorises, and they stay in the cache.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def group_by_voxel(xyz: Array, centre: Array, size: float, expected: int) -> tuple[Array, Array]:
    """Return each point's voxel (-1 for a NaN point) and each voxel's key.

    Voxels are numbered as they first appear. `expected` only sizes the hash table.
    """
    while True:
        bits = int(4 * expected).bit_length()
        voxel_of, voxel_keys, fitted = _number(xyz.reshape(-1), centre, np.float32(1 / size), bits)
        if fitted:
            return voxel_of, voxel_keys
        expected *= 4


def scramble(keys: Array) -> Array:
    """Map integers to fixed, evenly spread numbers in [0, 1), in place of a random draw."""
    mixed = keys.astype(np.uint64) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(29))) * _GOLDEN
    return (mixed >> np.uint64(11)) * 2.0**-53


@inlined
def _cell(offset: float, scale: float) -> np.int64:
    reach = np.float32(_REACH)
    cell = np.floor(offset * scale + np.float32(0.5))
    cell = cell if cell > -reach else -reach
    return np.int64(np.int32(cell if cell < reach else reach) + _REACH)


@kernel
def _fill_keys(flat: Array, centre: Array, scale: float, keys: Array) -> None:
    cx, cy, cz = centre[0], centre[1], centre[2]
    for row in range(len(flat) // 3):
        x, y, z = flat[3 * row], flat[3 * row + 1], flat[3 * row + 2]
        key = _cell(x - cx, scale) << 42 | _cell(y - cy, scale) << 21 | _cell(z - cz, scale)
        keys[row] = key if x == x else -1


@kernel
def _number(flat: Array, centre: Array, scale: float, bits: int) -> tuple[Array, Array, bool]:
    mask = np.uint64((1 << bits) - 1)
    shift = np.uint64(64 - bits)
    slot_keys = np.full(1 << bits, -1, np.int64)
    slot_voxels = np.empty(1 << bits, np.int32)
    voxel_keys = np.empty(1 << (bits - 1), np.int64)
    voxel_of = np.empty(len(flat) // 3, np.int32)
    keys = np.empty(_CHUNK, np.int64)
    count = 0
    for row in range(len(voxel_of)):
        if row & (_CHUNK - 1) == 0:
            _fill_keys(flat[3 * row : 3 * (row + _CHUNK)], centre, scale, keys)
        key = keys[row & (_CHUNK - 1)]
        if key < 0:
            voxel_of[row] = -1
            continue
        slot = (np.uint64(key) * _GOLDEN) >> shift
        while slot_keys[slot] != key:
            if slot_keys[slot] >= 0:
                slot = (slot + np.uint64(1)) & mask
            elif count == len(voxel_keys):
                return voxel_of, voxel_keys, False
            else:
                slot_keys[slot], slot_voxels[slot], voxel_keys[count] = key, count, key
                count += 1
        voxel_of[row] = slot_voxels[slot]
    return voxel_of, voxel_keys[:count], True


@kernel
def voxel_centroids(xyz: Array, centre: Array, voxel_of: Array, voxels: int) -> tuple[Array, Array]:
    """Return each voxel's centroid, relative to `centre`, and its number of points."""
    sums = np.zeros((voxels, 4), np.float32)
    cx, cy, cz = centre[0], centre[1], centre[2]
    for row in range(len(xyz)):
        if voxel_of[row] >= 0:
            voxel = np.uint32(voxel_of[row])
            x, y, z = xyz[row, 0] - cx, xyz[row, 1] - cy, xyz[row, 2] - cz
            sums[voxel, 0] += x
            sums[voxel, 1] += y
            sums[voxel, 2] += z
            sums[voxel, 3] += np.float32(1)
    centroids = np.empty((voxels, 3), np.float32)
    for cell in range(voxels):
        for axis in range(3):
            centroids[cell, axis] = sums[cell, axis] / sums[cell, 3]
    return centroids, sums[:, 3].copy()


@kernel
def voxel_colours(rgb: Array, voxel_of: Array, voxels: int) -> Array:
    """Return (voxels, 4) float32 in 0..1: mean red, green and blue, and brightness's spread."""
    sums = np.zeros((voxels, 5), np.int64)
    for row in range(len(rgb)):
        if voxel_of[row] >= 0:
            voxel = np.uint32(voxel_of[row])
            red, green, blue = np.int64(rgb[row, 0]), np.int64(rgb[row, 1]), np.int64(rgb[row, 2])
            sums[voxel, 0] += red
            sums[voxel, 1] += green
            sums[voxel, 2] += blue
            sums[voxel, 3] += (red + green + blue) ** 2
            sums[voxel, 4] += 1
    colours = np.empty((voxels, 4), np.float32)
    for cell in range(voxels):
        share = 1 / sums[cell, 4]
        for channel in range(3):
            colours[cell, channel] = sums[cell, channel] * share / 255
        mean = (sums[cell, 0] + sums[cell, 1] + sums[cell, 2]) * share
        colours[cell, 3] = np.sqrt(max(sums[cell, 3] * share - mean * mean, 0.0)) / (3 * 255)
    return colours
