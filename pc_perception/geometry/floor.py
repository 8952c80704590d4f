"""The floor's height and the room's heading, once up is known."""

import numpy as np

from pc_perception.compute.arrays import Array

_LEVEL_COSINE = 0.94  # Within 20 degrees of horizontal.
_BELOW_SHARE = 0.004  # Reflections and noise put about this share of points under a floor.
_FLOOR_BAND_M = 0.12


def lowest_level(heights: Array, normal_rise: Array) -> float:
    """Return the height of the floor or, if it is out of view, of the lowest thing seen.

    A table is never taken while a part of the scene lies below it. `normal_rise` is each normal's
    component along up.
    """
    rank = int(_BELOW_SHARE * len(heights))
    bottom = float(np.partition(heights, rank)[rank])
    level = heights[
        (np.abs(heights - bottom) < _FLOOR_BAND_M) & (np.abs(normal_rise) > _LEVEL_COSINE)
    ]
    if len(level) <= 2 * rank:
        return bottom
    return float(np.partition(level, len(level) // 2)[len(level) // 2])


def level_axes(up: Array, normals: Array, weights: Array, outwards: Array) -> Array:
    """Return the rotation (rows x, y, z) that has z up and x and y along the walls.

    Of the four headings that follow the walls, x takes the one nearest to `outwards`.
    """
    side = np.eye(3)[np.argmin(np.abs(up))]
    x = side - (side @ up) * up
    x /= np.linalg.norm(x)
    y = cross(up, x)
    flat = normals @ x.astype(np.float32) + 1j * (normals @ y.astype(np.float32))
    squared = flat * flat
    # Directions a quarter turn apart have the same fourth power.
    heading = np.angle(np.sum(weights * squared * squared)) / 4
    quarter = np.pi / 2
    heading += quarter * np.round((np.arctan2(outwards @ y, outwards @ x) - heading) / quarter)
    x = np.cos(heading) * x + np.sin(heading) * y
    return np.array([x, cross(up, x), up], np.float32)


def cross(a: Array, b: Array) -> Array:
    """The cross product of two vectors, in a tenth of the time of `numpy.cross`."""
    return np.array(
        [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
    )
