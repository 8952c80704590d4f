"""A pinhole camera in optical axes: x right, y down, z forward."""

from dataclasses import dataclass

import numpy as np

from pc_perception.compute.arrays import Array


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def with_view(cls, width: int, height: int, horizontal_deg: float) -> "Camera":
        focal = width / 2 / float(np.tan(np.radians(horizontal_deg) / 2))
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    def unproject(self, depth_m: Array) -> Array:
        """Turn (height, width) depths, 0 for none, into (height, width, 3) points, NaN for none."""
        z = np.where(depth_m > 0, depth_m, np.float32(np.nan))
        xyz = np.empty((*z.shape, 3), np.float32)
        xyz[..., 0] = z * ((np.arange(self.width, dtype=np.float32) - self.cx) / self.fx)
        xyz[..., 1] = z * ((np.arange(self.height, dtype=np.float32) - self.cy) / self.fy)[:, None]
        xyz[..., 2] = z
        return xyz

    def project(self, xyz: Array) -> tuple[Array, Array]:
        """Return the fractional columns and rows of (..., 3) points in front of the camera."""
        return (
            xyz[..., 0] / xyz[..., 2] * self.fx + self.cx,
            xyz[..., 1] / xyz[..., 2] * self.fy + self.cy,
        )


def optical_axes(heading: float, pitch_down: float, roll: float) -> Array:
    """Return the rotation from a z-up world into a camera's optical axes. Angles are in radians."""
    ahead = np.array([np.cos(heading), np.sin(heading), 0])
    right = np.array([np.sin(heading), -np.cos(heading), 0])
    forward = np.cos(pitch_down) * ahead - [0, 0, np.sin(pitch_down)]
    down = -np.sin(pitch_down) * ahead - [0, 0, np.cos(pitch_down)]
    cos, sin = np.cos(roll), np.sin(roll)
    return np.array([cos * right + sin * down, cos * down - sin * right, forward])
