"""Find up from a cloud alone.

Rooms are mostly level and upright planes, so the normals give a few candidate directions. Which of
them is up is decided by weighing cues: a floor lies lowest and faces up, tables face up and
ceilings down, a room is not much taller than a storey, and cameras are seldom upside down.
"""

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import inlined, kernel
from pc_perception.geometry.floor import cross
from pc_perception.geometry.surface import Surface

# Fitted by `python -m pc_perception.training.up_cues`.
CUE_WEIGHTS = {
    "level_or_upright": 6.87,
    "upright": 1.84,
    "facing_up": 3.2,
    "facing_down": -0.79,
    "floor": 2.09,
    "table_tops": 3.76,
    "high_tops": -0.8,
    "low_undersides": -3.49,
    "ceiling": 0.87,
    "standing": 0.4,
    "too_tall": -7.3,
    "above_sensor": 0.12,
    "sensor_too_high": -8.08,
    "sensor_too_low": 0.45,
    "image_up": 1.51,
    "rolled": -2.33,
    "looking_up": -4.7,
    "looking_down": -2.09,
}

# Rows: a sensor's forward, left and up.
OPTICAL_AXES = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_BODY_AXES = np.eye(3)

_VOTERS = 1024
_PLANE_DIRECTIONS = 4
_SENSOR_REACH_M = 30.0
_LOYALTY = 4.0  # What a candidate gains by agreeing with the previous frame.
_SAME_COSINE = np.cos(np.radians(12))


def estimate_up(surface: Surface, origin: Array, previous: Array | None = None) -> Array:
    """Return the unit up vector. `origin` is the frame's origin among the surface's points."""
    axes = sensor_axes(surface.xyz, origin)
    if axes is None:
        return _refined(surface.normals, surface.flatness, _BODY_AXES[2])
    candidates, cues = candidates_and_cues(surface, origin, axes)
    scores = cues @ np.array(list(CUE_WEIGHTS.values()))
    if previous is not None:
        scores += _LOYALTY * (candidates @ previous > _SAME_COSINE)
    return _refined(surface.normals, surface.flatness, candidates[scores.argmax()])


def sensor_axes(xyz: Array, origin: Array) -> Array | None:
    """Tell a camera's axes from where its points lie; None for a lidar, robot or map frame.

    Frame names cannot be trusted for this: Gazebo publishes x-forward points as "optical".
    """
    rays = xyz[:_VOTERS] - origin
    ranges = np.sqrt(np.einsum("ij,ij->i", rays, rays)) + 1e-9
    if ranges.min() > _SENSOR_REACH_M:
        return None
    for axes in (OPTICAL_AXES, _BODY_AXES):
        ahead = rays @ axes[0] / ranges
        if np.mean(ahead > 0.35) > 0.97 and ahead.mean() > 0.65:
            # In a robot's base frame the floor passes through the origin, where no camera is.
            on_floor = axes is _BODY_AXES and abs(np.sort(rays[:, 2])[len(rays) // 50]) < 0.08
            return None if on_floor else axes
    return None


def candidates_and_cues(surface: Surface, origin: Array, axes: Array) -> tuple[Array, Array]:
    """Return (candidates, 3) unit vectors and their (candidates, CUE_WEIGHTS) cues."""
    normals, trust = surface.normals[:_VOTERS], surface.flatness[:_VOTERS]
    planes = list(_plane_directions(normals, trust))
    guesses = [*planes, *(cross(planes[0], other) for other in planes[1:3])]
    # A lone wall says nothing of the turn about its normal; the camera's own up fills that in.
    guesses += [axes[2] - (axes[2] @ planes[0]) * planes[0]] if planes else []
    lines: list[Array] = []
    for guess in guesses:
        if (length := np.sqrt(guess @ guess)) > 0.4:
            line = _refined(normals, trust, guess / length)
            if all(abs(line @ other) < 0.995 for other in lines):
                lines.append(line)
    lines = lines or [axes[2]]
    candidates = np.array([*lines, *(-line for line in lines)])

    forward, left, upward = axes @ candidates.T
    pose_cues = [upward, np.abs(left), np.maximum(forward, 0) ** 2, np.minimum(forward, 0) ** 2]
    rays = (surface.xyz[:_VOTERS] - origin).astype(np.float32)
    heights = np.sort(candidates @ rays.T, axis=1)[:, [len(rays) // 100, -1 - len(rays) // 100]]
    scene_cues = _scene_cues(rays, normals, trust, candidates, np.ascontiguousarray(heights))
    return candidates, np.column_stack([scene_cues, *pose_cues])


@inlined
def _dot(rows: Array, row: int, vector: Array) -> float:
    return rows[row, 0] * vector[0] + rows[row, 1] * vector[1] + rows[row, 2] * vector[2]


@kernel
def _plane_directions(normals: Array, trust: Array) -> Array:
    """Return the most common normals, the strongest first."""
    free = trust.copy()
    xs, ys, zs = normals[:, 0].copy(), normals[:, 1].copy(), normals[:, 2].copy()
    found = np.zeros((_PLANE_DIRECTIONS, 3))
    for count in range(_PLANE_DIRECTIONS):
        best, most = -1, 0
        for seed in range(0, len(normals), 4):
            votes = 0
            for row in range(len(normals) if free[seed] > 0.3 else 0):
                cosine = xs[row] * xs[seed] + ys[row] * ys[seed] + zs[row] * zs[seed]
                votes += np.int32(free[row] * np.float32(16)) * (abs(cosine) > np.float32(0.985))
            if votes > most:
                best, most = seed, votes
        if best < 0:
            return found[:count]
        for axis in range(3):
            found[count, axis] = normals[best, axis]
        for row in range(len(normals)):
            free[row] *= abs(_dot(normals, row, found[count])) < 0.9
    return found


@kernel
def _refined(normals: Array, trust: Array, guess: Array) -> Array:
    """Turn `guess` until near-level surfaces are level and near-upright ones upright."""
    up = guess.copy()
    for tolerance in (0.25, 0.2, 0.15, 0.12, 0.1, 0.1, 0.1, 0.1):
        sharpness = 1 / tolerance**2
        x, y, z, total = 0.0, 0.0, 0.0, 1e-9
        for row in range(len(normals)):
            rise = _dot(normals, row, up)
            level = max(1 - (1 - rise * rise) * sharpness, 0.0) ** 2 * 2
            upright = max(1 - rise * rise * sharpness, 0.0) ** 2
            pull = trust[row] * rise * (level - upright)
            x, y, z = (
                x + pull * normals[row, 0],
                y + pull * normals[row, 1],
                z + pull * normals[row, 2],
            )
            total += trust[row] * (level + 0.7 * upright)
        along = x * up[0] + y * up[1] + z * up[2]
        x, y, z = (
            up[0] + (x - along * up[0]) / total,
            up[1] + (y - along * up[1]) / total,
            up[2] + (z - along * up[2]) / total,
        )
        length = np.sqrt(x * x + y * y + z * z)
        up[0], up[1], up[2] = x / length, y / length, z / length
    return up


@kernel
def _scene_cues(
    rays: Array, normals: Array, trust: Array, candidates: Array, spans: Array
) -> Array:
    cues = np.zeros((len(candidates), 14))
    for number in range(len(candidates)):
        up, cue = candidates[number], cues[number]
        bottom, top = spans[number, 0], spans[number, 1]
        for row in range(len(rays)):
            height = _dot(rays, row, up) - bottom
            rise = _dot(normals, row, up)
            rise = -rise if _dot(normals, row, rays[row]) > 0 else rise  # As the sensor sees it.
            share = trust[row] / len(rays)
            cue[0] += share * ((abs(rise) > 0.992) | (abs(rise) < 0.07))
            if abs(rise) < 0.15:
                cue[1] += share
                cue[9] += share * (height < 0.3)
            elif rise > 0.97:
                cue[2] += share
                cue[4 if height < 0.15 else 5 if height < 1.2 else 6] += share
            elif rise < -0.97:
                cue[3] += share
                cue[7 if height < 1.9 else 8] += share
        for index in range(1, 10):
            cue[index] = np.sqrt(cue[index])
        cue[0] = np.log(cue[0] + 0.02)
        cue[10] = np.log(max(top - bottom, 2.7) / 2.7)
        cue[11] = np.log1p(max(top, 0.0))
        cue[12] = np.log(max(-bottom, 1.7) / 1.7)
        cue[13] = 1 - min(max(-bottom / 0.3, 0.0), 1.0)
    return cues
