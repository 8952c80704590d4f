"""Random furnished rooms, and places in them for a camera."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.training.simulator import furniture
from pc_perception.training.simulator.solids import SOLID, Builder, Paint

# How to build it, and the ranges of its width and depth.
_Piece = tuple[Callable[[Builder, float, float], None], tuple[float, float], tuple[float, float]]

_ALONG_WALLS: tuple[_Piece, ...] = (
    (furniture.desk, (1.1, 2.0), (0.6, 0.85)),
    (furniture.desk, (1.1, 2.0), (0.6, 0.85)),
    (furniture.sofa, (1.4, 2.4), (0.8, 1.0)),
    (furniture.bed, (1.0, 1.9), (1.9, 2.1)),
    (furniture.cabinet, (0.45, 1.6), (0.35, 0.6)),
    (furniture.cabinet, (0.45, 1.6), (0.35, 0.6)),
    (furniture.shelves, (0.6, 1.3), (0.28, 0.4)),
    (lambda at, *_: furniture.chair(at), (0.6, 0.6), (0.7, 0.8)),
)
_IN_THE_OPEN: tuple[_Piece, ...] = (
    (furniture.dining_set, (0.9, 2.0), (0.8, 1.1)),
    (furniture.desk, (1.1, 1.8), (0.6, 0.9)),
    (lambda at, x, y: furniture.table(at, x, y, at.between(0.38, 0.55)), (0.5, 1.2), (0.5, 0.7)),
    (lambda at, *_: furniture.chair(at), (0.6, 0.6), (0.6, 0.6)),
    (lambda at, *_: furniture.chair(at), (0.6, 0.6), (0.6, 0.6)),
    (lambda at, *_: furniture.person(at), (0.5, 0.5), (0.5, 0.5)),
    (lambda at, *_: furniture.person(at), (0.5, 0.5), (0.5, 0.5)),
    (lambda at, *_: furniture.seated_person(at), (0.7, 0.7), (0.9, 0.9)),
    (lambda at, x, y: furniture.clutter(at, x, y, 3, 0.5), (0.6, 0.6), (0.6, 0.6)),
)


@dataclass(frozen=True)
class Room:
    """A room whose floor is z = 0, centred on the origin."""

    solids: Array
    size: Array  # (3,)
    footprints: Array  # (pieces, 4): the low and the high corner of each

    def free_spot(self, random: np.random.Generator) -> Array:
        """Return an (x, y) that is clear of furniture, or else the clearest of many."""
        spots = random.uniform(-1, 1, (64, 1, 2)) * (self.size[:2] / 2 - 0.25)
        outside = np.maximum(self.footprints[:, :2] - spots, spots - self.footprints[:, 2:])
        clearance = outside.max(axis=2).min(axis=1, initial=0.5)
        return spots[clearance.argmax(), 0]


def generate_room(random: np.random.Generator) -> Room:
    room = Builder(random)
    size = np.array([room.between(3.2, 8), room.between(3.2, 7), room.between(2.35, 3.2)])
    slab = (size[0], size[1], 0.1)
    room.add(room.paint("floor", 0.12, 0.75, 0.25), (0, 0, -0.1), slab)
    room.add(room.paint("ceiling", 0.65, 0.95, 0.03), (0, 0, size[2]), slab)
    plaster = room.paint("wall", 0.5, 0.92, 0.04)

    footprints: list[Array] = []
    for side in range(4):
        length, across = size[side % 2], size[1 - side % 2]
        wall = room.at(0, 0, yaw=side * np.pi / 2).at(0, -across / 2)
        _build_wall(wall, plaster, length, size[2], footprints)
        for _ in range(random.integers(1, 5)):
            build, width, depth = _choose(room, _ALONG_WALLS)
            place = wall.at(room.between(-0.5, 0.5) * (length - width), depth / 2 + 0.04)
            if _claim(place, width, depth, footprints):
                build(place, width, depth)
    for _ in range(random.integers(2, int(size[0] * size[1] / 3) + 3)):
        build, width, depth = _choose(room, _IN_THE_OPEN)
        x, y = random.uniform(-0.5, 0.5, 2) * (size[:2] - width - 0.3)
        square = width > 0.8 and room.chance(0.7)
        place = room.at(
            x, y, yaw=random.integers(4) * np.pi / 2 if square else room.between(0, 6.3)
        )
        if _claim(place, width, depth, footprints):
            build(place, width, depth)
    return Room(np.array(room.solids, SOLID), size, np.reshape(footprints, (-1, 4)))


def open_floor(random: np.random.Generator) -> Room:
    """A few things in a hall, whose walls are out of a sensor's reach."""
    hall, footprints = Builder(random), list[Array]()
    hall.add(hall.paint("floor", 0.12, 0.75, 0.25), (0, 0, -0.1), (30, 30, 0.1))
    for _ in range(random.integers(1, 5)):
        build, width, depth = _choose(hall, _ALONG_WALLS + _IN_THE_OPEN)
        place = hall.at(random.normal(0, 0.8), random.normal(0, 0.8), yaw=hall.between(0, 6.3))
        if _claim(place, width, depth, footprints):
            build(place, width, depth)
    return Room(np.array(hall.solids, SOLID), np.array([7, 7, 3.0]), np.array(footprints))


def _choose(
    room: Builder, pieces: tuple[_Piece, ...]
) -> tuple[Callable[[Builder, float, float], None], float, float]:
    build, widths, depths = pieces[room.random.integers(len(pieces))]
    return build, room.between(*widths), room.between(*depths)


def _claim(place: Builder, width: float, depth: float, footprints: list[Array]) -> bool:
    reach = np.abs(place.axes[:2, :2]) @ (width / 2, depth / 2)
    low, high = place.origin[:2] - reach, place.origin[:2] + reach
    if any((low < other[2:]).all() and (high > other[:2]).all() for other in footprints):
        return False
    footprints.append(np.concatenate([low, high]))
    return True


def _build_wall(
    wall: Builder, plaster: Paint, length: float, height: float, footprints: list[Array]
) -> None:
    """Build a wall from upright strips, each plain or with a door, a window or a picture."""
    strips = int(length / 1.3)
    strip = length / strips
    for x in (np.arange(strips) - (strips - 1) / 2) * strip:
        at = wall.at(x, 0)
        feature = wall.random.choice(4, p=(0.5, 0.14, 0.14, 0.22))
        if feature == 1:
            _opening(at, plaster, (strip, height), at.paint("door", 0.2), (0.9, 0, 2.05))
            at.add(at.paint("door"), (0.35, 0, 1), (0.12, 0.1, 0.03))
            _claim(at.at(0, 0.3), 1, 0.6, footprints)
        elif feature == 2:
            glass = Paint("window", at.random.uniform(0.8, 1.5) * np.ones(3), 0.3, 0.15)
            sill = at.between(0.7, 1.1)
            _opening(
                at, plaster, (strip, height), glass, (strip - 0.25, sill, at.between(1.9, 2.25))
            )
        else:
            at.add(plaster, (0, -0.1, 0), (strip, 0.2, height))
        if feature == 3:
            size = (at.between(0.3, 1), 0.05, at.between(0.3, 0.8))
            at.add(at.paint("picture", 0.2, 0.7, 1.2), (0, 0, at.between(1.1, 1.5)), size)


def _opening(
    at: Builder,
    plaster: Paint,
    strip: tuple[float, float],
    leaf: Paint,
    opening: tuple[float, float, float],
) -> None:
    width, bottom, top = opening
    trim = at.paint(leaf.label, 0.3, 0.9)
    at.add(leaf, (0, -at.between(0.05, 0.15), bottom), (width, 0.04, top - bottom))
    at.add(plaster, (0, -0.1, top), (width, 0.2, strip[1] - top))
    at.add(plaster, (0, -0.1, -0.1), (width, 0.2, bottom + 0.1))
    at.add(trim, (0, -0.08, top - 0.03), (width + 0.07, 0.2, 0.07))
    for side in (-1, 1):
        pier = (strip[0] - width) / 2
        at.add(plaster, (side * (width + pier) / 2, -0.1, 0), (pier, 0.2, strip[1]))
        at.add(trim, (side * width / 2, -0.08, bottom), (0.07, 0.2, top - bottom))
