"""Random changes that make a few hundred frames from one camera stand for many cameras."""

from dataclasses import replace

import numpy as np

from pc_perception.cloud.camera import optical_axes
from pc_perception.cloud.cloud import INVALID_LABEL, Cloud
from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import kernel
from pc_perception.geometry.floor import level_axes
from pc_perception.geometry.rotation import AXES, cross
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.training.data.examples import Example
from pc_perception.training.frames import Frame
from pc_perception.training.simulator.solids import turn


def mirrored(frame: Frame) -> Frame:
    camera = replace(frame.camera, cx=frame.camera.width - 1 - frame.camera.cx)
    images = (image[:, ::-1] for image in (frame.depth_m, frame.rgb, frame.labels))
    depth_m, rgb, labels = map(np.ascontiguousarray, images)
    return Frame(camera, depth_m, rgb, labels, frame.up * (-1, 1, 1), frame.camera_height_m)


def cropped(frame: Frame, random: np.random.Generator, smallest: float) -> Frame:
    """Narrow the view, which often loses the floor or leaves only a table."""
    old = frame.camera
    shares = np.minimum(random.uniform(smallest, 1) * random.uniform(0.85, 1.2, 2), 1)
    width, height = int(old.width * shares[0]), int(old.height * shares[1])
    left, top = random.integers((old.width - width + 1, old.height - height + 1)).tolist()
    return frame.window(slice(top, top + height), slice(left, left + width))


def pasted(frame: Frame, donor: Frame, label: int, random: np.random.Generator) -> Frame:
    """Stand the donor's points of one class on this frame's floor, if they fit in somewhere."""
    mask = (donor.labels == label) & (donor.depth_m > 0)
    upright = _upright_points(donor)[mask]
    ahead, aside, _ = np.median(upright, axis=0)
    around = (upright - (ahead, aside, 0)) @ turn(random.normal(0, 0.3)).T
    for _ in range(5):
        distance = ahead * random.uniform(0.5, 1.4)
        place = (distance, distance * random.uniform(-0.45, 0.45), -frame.camera_height_m)
        points = (around + place) @ _upright_axes(frame.up)
        fuller = _drawn(frame, points, donor, mask)
        nearer = (fuller.depth_m != frame.depth_m) & (fuller.depth_m < frame.depth_m - 0.1)
        if nearer.sum() > 0.7 * len(points) * (ahead / distance) ** 2:
            return fuller
    return frame


def lowered(frame: Frame, height_m: float, pitch_down: float) -> Frame:
    """What a camera at another height sees of the frame's points. What they hid stays missing."""
    axes, seen = optical_axes(0, pitch_down, 0), frame.depth_m > 0
    unlabelled = np.full_like(frame.labels, INVALID_LABEL)
    empty = Frame(frame.camera, frame.depth_m * 0, frame.rgb, unlabelled, axes[:, 2], height_m)
    return _drawn(empty, (_upright_points(frame)[seen] - (0, 0, height_m)) @ axes.T, frame, seen)


def _drawn(frame: Frame, points: Array, donor: Frame, mask: Array) -> Frame:
    """Draw the donor's pixels under `mask`, moved to `points`, where they are nearest."""
    camera, depths = frame.camera, points[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = donor.depth_m[mask] / depths * (camera.fx / donor.camera.fx)
        depth_m, sources = _splat(frame.depth_m, *camera.project(points), depths, widths)
    rgb, labels, shown = frame.rgb.copy(), frame.labels.copy(), sources >= 0
    pixels = np.flatnonzero(mask)[sources[shown]]
    rgb[shown] = donor.rgb.reshape(-1, 3).take(pixels, axis=0)
    labels[shown] = donor.labels.take(pixels)
    return replace(frame, depth_m=depth_m, rgb=rgb, labels=labels)


@kernel
def _splat(
    before: Array, columns: Array, rows: Array, depths: Array, widths: Array
) -> tuple[Array, Array]:
    """Return the depths, and which point each pixel shows, or -1."""
    depth_m, sources = before.copy(), np.full(before.shape, -1, np.int32)
    for point in range(len(depths)):
        if depths[point] < 0.3:
            continue
        reach = 0.6 * widths[point]  # A little over half, so that a surface has no cracks.
        top, left = np.ceil(rows[point] - reach), np.ceil(columns[point] - reach)
        bottom, right = np.floor(rows[point] + reach) + 1, np.floor(columns[point] + reach) + 1
        for row in range(max(int(top), 0), min(int(bottom), len(before))):
            for column in range(max(int(left), 0), min(int(right), before.shape[1])):
                if not 0 < depth_m[row, column] <= depths[point]:
                    depth_m[row, column], sources[row, column] = depths[point], point
    return depth_m, sources


def _upright_points(frame: Frame) -> Array:
    """(height, width, 3): ahead, to the left, and above the floor."""
    xyz = frame.camera.unproject(frame.depth_m) @ _upright_axes(frame.up).T.astype(np.float32)
    xyz[..., 2] += frame.camera_height_m
    return xyz


def _upright_axes(up: Array) -> Array:
    left = cross(up, np.array([0.0, 0, 1]))
    left /= np.linalg.norm(left)
    return np.array([cross(left, up), left, up])


def wall_heading(frame: Frame) -> float:
    """The angle from straight ahead to the nearest of the walls' directions."""
    sample = sample_voxels(_upright_points(frame).reshape(-1, 3), 1024)
    surface = Surface.of(sample.xyz, 10)
    x, y, _ = level_axes(AXES["z"], surface.normals, surface.flatness, AXES["x"])[0]
    return float(np.arctan2(y, x))


def restretched(frame: Frame, heading: float, random: np.random.Generator) -> Example:
    """The frame's valid points, on a floor at z = 0, in a room of other proportions.

    Each axis is stretched by a factor that changes along it, so walls and table tops stay flat.
    """
    pixels = np.flatnonzero(frame.depth_m)
    xyz = _upright_points(frame).reshape(-1, 3).take(pixels, axis=0)
    xyz = turn(-heading).astype(np.float32) @ xyz.T
    scale = random.uniform(0.92, 1.08)
    for values, spread in zip(xyz, (0.13, 0.13, 0.05), strict=True):
        pace, phase = np.float32(random.uniform(1.5, 4)), np.float32(random.uniform(0, 6.3))
        wave = np.sin(values * pace + phase) - np.sin(phase)
        values += wave * np.float32(random.uniform(0, 2 * spread) / pace)
        values *= np.float32(scale * np.exp(random.normal(0, spread / 2)))
    rgb = frame.rgb.reshape(-1, 3).take(pixels, axis=0)
    return Example(Cloud(xyz.T, rgb), frame.labels.take(pixels), AXES["z"])


def spliced(left: Example, right: Example, random: np.random.Generator) -> Example:
    """Join parts of two z-up scenes side by side, so that nothing is known by its neighbours."""
    parts = []
    for scene, side in ((left, 1), (right, -1)):
        xyz, rgb = scene.cloud.xyz, scene.cloud.rgb
        assert rgb is not None
        seam = np.quantile(xyz[::16, 1], 0.5 - side * random.uniform(0, 0.35))
        rows = np.flatnonzero(side * (xyz[:, 1] - seam) >= 0)
        middle = np.array([np.median(xyz[rows[::16], 0]), seam, 0], np.float32)
        parts.append((xyz.take(rows, axis=0) - middle, rgb.take(rows, axis=0), scene.labels[rows]))
    xyz, rgb, labels = map(np.concatenate, zip(*parts, strict=True))
    return Example(Cloud(xyz, rgb), labels, AXES["z"])


def rearranged(scene: Example, random: np.random.Generator) -> Example:
    """Turn, mirror, stretch, crop and jitter a z-up cloud, and sometimes drop its colour."""
    stretch = random.uniform(0.9, 1.1, 3) * (random.choice((-1, 1)), 1, 1)
    change = turn(random.uniform(-np.pi, np.pi)) * stretch
    xyz = scene.cloud.xyz @ change.T.astype(np.float32)
    xyz += random.standard_normal(xyz.shape, np.float32) * np.float32(random.uniform(0, 0.004))
    if random.random() < 0.5:
        xyz[xyz[:, 0] > np.nanquantile(xyz[:, 0], random.uniform(0.5, 1))] = np.nan
    return replace(scene, cloud=Cloud(xyz, scene.cloud.rgb if random.random() < 0.8 else None))


def recoloured(colours: Array, random: np.random.Generator) -> Array:
    """Change the exposure, contrast, saturation and white balance of (samples, 4) voxel colours."""
    grey = np.full((3, 3), 1 / 3)
    gain = np.exp(random.normal(0, 0.2))
    mix = (grey + random.uniform(0.5, 1.5) * (np.eye(3) - grey)) * random.normal(1, 0.06, 3)
    mix += random.normal(0, 0.05, (3, 3)) @ (np.eye(3) - grey)
    changed = np.empty_like(colours)
    changed[:, :3] = np.clip(gain * colours[:, :3] @ mix, 0, 1) ** np.exp(random.normal(0, 0.2))
    # A sharper camera finds more spread inside a voxel.
    changed[:, 3] = colours[:, 3] * gain * random.uniform(0.7, 1.5)
    return changed
