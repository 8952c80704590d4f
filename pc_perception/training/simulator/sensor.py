"""What a real depth camera does to exact depth."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import kernel
from pc_perception.training.frames import Frame

_NOISE_OFFSETS = 1024


@dataclass(frozen=True)
class Sensor:
    """A triangulating camera. The defaults are near a Kinect's; errors grow with range squared."""

    speckle_at_1m: float = 0.0008  # metres, different at each pixel
    ripple_at_1m: float = 0.0008  # metres, smooth over several pixels
    step_at_1m: float = 0.0028  # metres between the depths that it can report
    patch_share: float = 0.03  # of the image, lost in patches
    baseline_m: float = 0.075  # sets the width of the shadow beside a near object
    steepest_slope: float = 10.0  # depth over width at which a surface stops returning
    range_m: float = 9.0

    @classmethod
    def random(cls, random: np.random.Generator) -> "Sensor":
        return cls(
            speckle_at_1m=0.002 * random.random() ** 2,
            ripple_at_1m=0.005 * random.random() ** 2,
            step_at_1m=random.choice((1e-5, 0.001, 0.0028, 0.0035)),
            patch_share=0.3 * random.random() ** 2,
            baseline_m=random.uniform(0, 0.09),
            steepest_slope=random.uniform(5, 20),
            range_m=random.uniform(4, 14),
        )

    def observe(self, frame: Frame, random: np.random.Generator) -> Frame:
        def noise(grain: int) -> Array:
            height, width = frame.depth_m.shape
            row, column = random.integers(_NOISE_OFFSETS, size=2)
            field = _noise_field(grain, _NOISE_OFFSETS + max(1536, height, width))
            return field[row : row + height, column : column + width]

        grain = max(frame.camera.width // 256, 1)
        patches = noise(int(random.choice((8, 24))) * grain)
        depth_m = _without_edges(
            frame.depth_m, frame.camera.fx, self.baseline_m, self.steepest_slope
        )
        depth_m[
            (depth_m > self.range_m) | (patches < np.quantile(patches[::8, ::8], self.patch_share))
        ] = 0
        error = self.speckle_at_1m * noise(1) + self.ripple_at_1m * noise(6 * grain)
        # An even error in disparity is an error in depth that grows with its square.
        with np.errstate(divide="ignore"):
            disparity = np.rint((1 / depth_m + error) / np.float32(self.step_at_1m))
            return replace(frame, depth_m=1 / (disparity * np.float32(self.step_at_1m)))


@functools.cache
def _noise_field(grain: int, size: int) -> Array:
    """Smooth noise of unit spread. Cutting windows from it is far cheaper than drawing anew."""
    coarse = np.random.default_rng(grain).standard_normal((size // grain,) * 2, np.float32)
    field = np.asarray(Image.fromarray(coarse).resize((size, size), Image.Resampling.BICUBIC))
    return field / field.std()


@kernel
def _without_edges(depth_m: Array, focal: float, baseline_m: float, steepest: float) -> Array:
    """Drop surfaces seen edge-on, and those that something hides from the projector."""
    kept = depth_m.copy()
    for row in range(len(depth_m)):
        lit_up_to = -np.inf
        for column in range(depth_m.shape[1]):
            z = depth_m[row, column]
            if z <= 0:
                continue
            at_projector = column + focal * baseline_m / z
            rise = max(
                abs(z - depth_m[row, max(column - 1, 0)]), abs(z - depth_m[max(row - 1, 0), column])
            )
            if at_projector < lit_up_to or rise * focal > steepest * z:
                kept[row, column] = 0
            lit_up_to = max(lit_up_to, at_projector)
    return kept
