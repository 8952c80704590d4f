"""Answer a sensor's frames one after another, for the nodes and for bags alike."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pc_perception import settings
from pc_perception.cloud.fields import labelled_records
from pc_perception.compute.stopwatch import lap
from pc_perception.geometry.ground import GroundTracker
from pc_perception.geometry.transforms import moved
from pc_perception.models.card import Card
from pc_perception.objects.found import FoundObject
from pc_perception.objects.tracking import ObjectTracker
from pc_perception.pipelines.detector import Detector
from pc_perception.pipelines.filtering import filtered
from pc_perception.pipelines.placing import (
    LookUp,
    MissingTransformError,
    Mounting,
    Placed,
    View,
    place,
)
from pc_perception.pipelines.practice import practice_cloud
from pc_perception.pipelines.results import Detection, LabelledPoints, Segmentation
from pc_perception.pipelines.segmenter import Segmenter


@dataclass(frozen=True)
class Choices:
    """docs/node.md has the meanings."""

    category: str | None = None
    tracking: bool = True
    background_classes: Sequence[str] = settings.BACKGROUND_CLASSES
    keep_classes: Sequence[str] = ()
    drop_classes: Sequence[str] = ("floor",)
    filtered_voxel_m: float = 0.05

    def fitted(self, card: Card) -> "Choices":
        """Check them against a model. The usual class to drop must not stop one that lacks it."""
        card.check_category(self.category)
        is_usual = tuple(self.drop_classes) == Choices.drop_classes
        drop = () if is_usual and "floor" not in card.classes else self.drop_classes
        for name in (*self.keep_classes, *drop):
            settings.check_choice("a class to keep or drop", name, card.classes)
        return replace(self, drop_classes=drop)


class Stream:
    def __init__(
        self,
        pipeline: Segmenter | Detector,
        mounting: Mounting,
        choices: Choices,
        look_up: LookUp | None = None,
        joined: bool = False,
    ) -> None:
        self.pipeline, self.mounting, self._look_up, self.joined = (
            pipeline,
            mounting,
            look_up,
            joined,
        )
        self.choices, self.ground = choices.fitted(pipeline.card), GroundTracker()
        self.tracker = ObjectTracker() if choices.tracking else None

    def warm_up(self) -> None:
        self.pipeline.warm_up()
        cropping = Mounting(max_range_m=10, target_frame="practice")
        answer = Answer(self, place([View(practice_cloud(), "practice")], cropping, None), True)
        labelled_records(answer.labelled(), self.pipeline.card.palette)
        if isinstance(self.pipeline, Segmenter):
            answer.filtered()
        self.restart()

    def follow(self, earlier: "Stream") -> None:
        """Take over from another model's stream, without using its objects' ids again."""
        if self.tracker and earlier.tracker:
            self.tracker.ids = earlier.tracker.ids

    def restart(self) -> None:
        """Forget the past, as when time jumps back."""
        self.ground = GroundTracker()
        if self.tracker:
            self.tracker.forget()

    def answer(
        self,
        views: Sequence[View],
        per_point: bool = True,
        lose: Callable[[MissingTransformError], None] | None = None,
    ) -> "Answer":
        """`per_point` false spares the parts. `lose` is as in `place`."""
        placed = place(views, self.mounting, self._look_up, self.joined, lose)
        if self.tracker:
            self.tracker.advance(views[0].stamp_ns / 1e9, placed.to_fixed)
        lap("transforms")
        return Answer(self, placed, per_point)


class Answer:
    """One frame's results, in the target frame. Each is worked out when it is first asked for."""

    def __init__(self, stream: Stream, placed: Placed, per_point: bool) -> None:
        self._stream, self._placed, self.cloud = stream, placed, placed.cloud
        pipeline, standing = stream.pipeline, (placed.cloud, placed.up, placed.floor_m)
        self.result: Segmentation | Detection
        if isinstance(pipeline, Segmenter):
            self.result = pipeline(*standing, stream.ground, stream.choices.category)
        else:
            self.result = pipeline(*standing, stream.ground, stream.tracker, per_point)

    @functools.cached_property
    def _with_objects(self) -> Any:
        stream, result = self._stream, self.result
        if not isinstance(stream.pipeline, Segmenter) or not isinstance(result, Segmentation):
            return result
        found = stream.pipeline.with_objects(
            result, stream.tracker, stream.choices.background_classes
        )
        if stream.choices.category:
            found = replace(
                found,
                parts=found.labels,
                sampled=replace(found.sampled, parts=found.sampled.labels),
            )
        lap("objects")
        return found

    def objects(self) -> list[FoundObject]:
        objects, to_target = self._with_objects.objects, self._placed.to_target
        if to_target is None:
            return objects
        return [replace(found, box=found.box.moved(to_target)) for found in objects]

    def labelled(self) -> LabelledPoints:
        return self._in_target(self._with_objects)

    def sampled(self) -> LabelledPoints:
        return self._in_target(self._with_objects.sampled)

    def filtered(self) -> LabelledPoints:
        """In the sensor's frame, from which a costmap traces its rays, unless there are several."""
        assert isinstance(self.result, Segmentation)
        stream, choices = self._stream, self._stream.choices
        wanted = (choices.keep_classes, choices.drop_classes, choices.filtered_voxel_m)
        points = filtered(self.result, stream.pipeline.classes, *wanted)
        lap("filter")
        return self._in_target(points) if stream.joined else points

    def _in_target(self, points: LabelledPoints) -> LabelledPoints:
        to_target = self._placed.to_target
        return points if to_target is None else replace(points, xyz=moved(points.xyz, to_target))
