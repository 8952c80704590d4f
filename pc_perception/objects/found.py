"""An object that was found in a scene."""

from dataclasses import dataclass

from pc_perception.compute.arrays import Array
from pc_perception.geometry.boxes import Box

MOST_OBJECTS = 64  # The largest in the view; it bounds a frame's time.


@dataclass(frozen=True)
class FoundObject:
    id: int  # from 1; its points have this in `instances`
    label: int
    name: str
    scores: Array  # (classes,) float32
    box: Box

    @property
    def score(self) -> float:
        return float(self.scores[self.label])

    @property
    def caption(self) -> str:
        return f"{self.name} {self.score:.0%} #{self.id}"
