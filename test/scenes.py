"""Small helpers for tests of geometry."""

import numpy as np

from pc_perception.cloud.camera import Camera, optical_axes
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.training.simulator.raycast import render
from pc_perception.training.simulator.rooms import Room, generate_room
from pc_perception.training.simulator.sensor import Sensor
from pc_perception.training.simulator.solids import SOLID, Builder

OPTICAL_TO_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], np.float32)


def view(seed, pitch_deg=15.0, roll_deg=0.0, height_m=1.2, turn_deg=0.0):
    """A noisy frame that looks across a simulated room from near its edge."""
    random = np.random.default_rng(seed)
    room = generate_room(random)
    spots = np.array([room.free_spot(random) for _ in range(16)])
    x, y = spots[np.linalg.norm(spots, axis=1).argmax()]
    axes = optical_axes(
        np.arctan2(-y, -x) + np.radians(turn_deg), *np.radians([pitch_deg, roll_deg])
    )
    exact = render(room, Camera.with_view(200, 150, 65), np.array([x, y, height_m]), axes)
    return Sensor().observe(exact, random)


def surface_and_origin(xyz):
    sample = sample_voxels(np.ascontiguousarray(xyz, np.float32), 4096)
    return Surface.of(sample.xyz, 16), -sample.centre.astype(float)


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip(np.dot(a, b), -1, 1)))


def staged(build, distance_m, height_m, aim_m=0.0):
    """A noisy 320x240 frame of what `build` puts on an empty floor."""
    random = np.random.default_rng(0)
    scene = Builder(random)
    scene.add(scene.paint("floor"), (0, 0, -0.1), (14, 14, 0.1))
    build(scene)
    room = Room(np.array(scene.solids, SOLID), np.array([4, 4, 2.6]), np.empty((0, 4)))
    axes = optical_axes(np.pi / 2, np.arctan2(height_m - aim_m, distance_m), 0)
    exact = render(room, Camera.with_view(320, 240, 62), np.array([0, -distance_m, height_m]), axes)
    return Sensor(patch_share=0.005).observe(exact, random)
