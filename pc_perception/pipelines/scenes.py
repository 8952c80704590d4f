"""Label what one sensor sees."""

import numpy as np

from pc_perception.cloud.cloud import Cloud
from pc_perception.compute.arrays import Array
from pc_perception.geometry.carry import carry_to_points
from pc_perception.geometry.ground import GroundTracker
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.pipelines import scene_inputs
from pc_perception.pipelines.results import LabelledPoints, Segmentation, best
from pc_perception.pipelines.runner import Runner


def label_scene(
    runner: Runner, cloud: Cloud, up: Array | None, floor_m: float | None, tracker: GroundTracker
) -> Segmentation:
    xyz, shift = cloud.local()
    sample = sample_voxels(xyz, runner.num_points)
    scene_inputs.check_scale(sample)
    surface = Surface.of(sample.xyz, runner.k)
    origin = -(shift + sample.centre)

    up, seen_floor_m = tracker.update(surface, origin, up)
    floor_m = seen_floor_m if floor_m is None else floor_m

    axes = scene_inputs.scene_axes(sample, surface, up)
    colours = scene_inputs.sample_colours(cloud.rgb, sample)
    inputs = scene_inputs.network_inputs(
        runner.card, sample, surface, axes, floor_m + origin @ up, colours, runner.num_points
    )
    scores = runner.run_one(inputs)[: len(sample.xyz)]

    sampled = LabelledPoints(np.asarray(sample.xyz - origin, cloud.xyz.dtype), *best(scores))
    labels, confidence = carry_to_points(
        xyz, cloud.rgb, sample, surface, colours, sampled.labels, sampled.confidence
    )
    return Segmentation(cloud.xyz, labels, confidence, sampled, up, floor_m)
