"""Random furniture, clutter and people. Sizes are in metres."""

import itertools

import numpy as np

from pc_perception.training.simulator.solids import BALL, BOX, CYLINDER, Builder, Paint


def _legs(at: Builder, paint: Paint, width: float, depth: float, height: float) -> None:
    thick = at.between(0.025, 0.06)
    for x, y in itertools.product((-0.5, 0.5), repeat=2):
        at.add(paint, (x * (width - thick), y * (depth - thick), 0), (thick, thick, height))


def clutter(at: Builder, width: float, depth: float, most: int, largest: float = 0.3) -> None:
    """Scatter small things over a surface."""
    for _ in range(at.random.integers(most + 1)):
        size = at.random.uniform(0.05, largest, 3) * (1, 1, 0.1 if at.chance(0.2) else 1)
        x, y = at.random.uniform(-0.42, 0.42, 2) * (width, depth)
        paint = at.paint("objects", pattern=0.6)
        at.at(x, y, yaw=at.between(0, 3)).piece().add(
            paint, (0, 0, 0), size, int(at.random.integers(3))
        )


def chair(at: Builder) -> None:
    at = at.piece()
    cover, frame = at.paint("chair", 0.04, 0.6), at.paint("chair", 0.04, 0.6)
    width, seat, back = at.between(0.4, 0.55), at.between(0.38, 0.48), at.between(0.35, 0.62)
    thick = at.between(0.03, 0.09)
    backrest = at.at(0, -width / 2, seat, lean=at.between(0, 0.25))
    at.add(cover, (0, 0, seat), (width, width, thick), CYLINDER if at.chance(0.3) else BOX)
    if swivels := at.chance(0.5):
        at.add(frame, (0, 0, 0.05), (0.06, 0.06, seat), CYLINDER)
        for spoke in range(5):
            at.at(0, 0, yaw=spoke * 1.257).add(frame, (0.16, 0, 0.03), (0.32, 0.045, 0.06))
        backrest.add(frame, (0, -0.02, 0), (0.08, 0.03, back / 2))
    else:
        _legs(at, frame, width, width, seat)
        for x in np.linspace(-0.46, 0.46, at.random.integers(2, 6)):
            backrest.add(frame, (x * width, 0, 0), (0.03, 0.03, back))
    gap = back * at.between(0, 0.35 if swivels else 0.7)
    if at.chance(0.5):
        backrest.add(cover, (0, 0, gap), (width, thick, back - gap))
    else:  # Rounded at the corners.
        upright = backrest.at(0, thick / 2, (back + gap) / 2, lean=np.pi / 2)
        upright.add(cover, (0, 0, 0), (width * 1.1, (back - gap) * 1.1, thick), CYLINDER)
    for side in (-0.55, 0.55) if at.chance(0.45) else ():
        at.add(frame, (side * width, 0, seat + 0.22), (0.05, width * 0.7, 0.03))
        at.add(frame, (side * width, 0.05, seat), (0.03, 0.04, 0.22))


def table(at: Builder, width: float, depth: float, height: float = 0.74) -> None:
    at = at.piece()
    paint, thick = at.paint("table", 0.15), at.between(0.02, 0.07)
    is_round = width < 1.3 * depth and at.chance(0.5)
    at.add(paint, (0, 0, height - thick), (width, depth, thick), CYLINDER if is_round else BOX)
    if is_round:
        at.add(paint, (0, 0, 0), (0.1, 0.1, height - thick), CYLINDER)
        at.add(paint, (0, 0, 0), (0.45, 0.45, 0.03), CYLINDER)
    elif at.chance(0.3):
        for side in (-0.48, 0.48):
            at.add(paint, (side * width, 0, 0), (0.03, depth * 0.9, height - thick))
    else:
        _legs(at, paint, width * 0.94, depth * 0.94, height - thick)
    spread = 0.7 if is_round else 1
    clutter(at.at(0, 0, height), width * spread, depth * spread, int(12 * width), 0.22)


def screen(at: Builder, width: float) -> None:
    at = at.piece()
    paint = at.paint("tv" if width > 0.65 else "objects", 0.02, 0.12)  # NYU's monitors are objects.
    at.add(paint, (0, 0, 0.1), (width, 0.05, width * 0.6))
    at.add(paint, (0, -0.03, 0), (0.08, 0.04, 0.2))
    at.add(paint, (0, 0, 0), (width * 0.4, 0.18, 0.02))


def desk(at: Builder, width: float, depth: float) -> None:
    height = at.between(0.7, 0.78)
    table(at, width, depth, height)
    for _ in range(at.random.integers(3)):
        x = at.between(-0.3, 0.3) * width
        screen(at.at(x, -depth / 4, height, at.between(-0.4, 0.4)), at.between(0.38, 0.58))
        at.add(at.paint("objects", pattern=0.5), (x, depth / 4, height), (0.44, 0.15, 0.025))
    if at.chance(0.85):
        chair(
            at.at(at.between(-0.3, 0.3), depth / 2 + at.between(0, 0.6), yaw=at.between(1.5, 4.8))
        )


def dining_set(at: Builder, width: float, depth: float) -> None:
    table(at, width, depth, at.between(0.7, 0.78))
    for side, x in itertools.product(
        (0, np.pi), np.arange(0.35 - width / 2, width / 2 - 0.2, 0.65)
    ):
        if at.chance(0.6):
            place = at.at(0, 0, yaw=side)
            chair(place.at(x, -depth / 2 - at.between(-0.1, 0.4), yaw=at.between(-0.4, 0.4)))


def sofa(at: Builder, width: float, depth: float) -> None:
    at = at.piece()
    paint, seat, arm = at.paint("sofa", pattern=0.3), at.between(0.38, 0.48), at.between(0.12, 0.25)
    at.add(paint, (0, 0, 0.05), (width, depth, seat - 0.1))
    at.add(paint, (0, 0.1 - depth / 2, 0.05), (width, 0.2, at.between(0.65, 0.85)))
    for side in (-0.5, 0.5):
        at.add(paint, (side * (width - arm), 0, 0.05), (arm, depth, seat + 0.12))
    places = max(round(width / 0.75), 1)
    for x in (np.arange(places) - (places - 1) / 2) * (each := (width - 2 * arm) / places):
        at.add(paint, (x, 0.08, seat - 0.15), (each * 1.15, depth * 0.95, 0.22), BALL)
        cushion = at.at(x, 0.3 - depth / 2, seat - 0.08, lean=0.25)
        cushion.add(paint, (0, 0, 0), (each * 1.15, 0.28, 0.58), BALL)
        if at.chance(0.25):
            cushion.piece().add(
                at.paint("objects", pattern=0.5), (0, 0.18, 0.05), (0.45, 0.16, 0.42), BALL
            )


def bed(at: Builder, width: float, depth: float) -> None:
    at = at.piece()
    cover, frame, top = at.paint("bed", 0.2, pattern=0.5), at.paint("bed"), at.between(0.42, 0.68)
    at.add(cover, (0, 0, 0.12), (width, depth, top - 0.12))
    _legs(at, frame, width, depth, 0.12)
    at.add(frame, (0, -depth / 2, 0), (width, 0.06, top + at.between(0, 0.65)))
    for x, y in at.random.uniform(-0.25, 0.25, (6, 2)):
        at.add(
            cover, (x * width, y * depth, top - 0.1), (width / 2, 0.9, at.between(0.1, 0.2)), BALL
        )
    for side in (-0.24, 0.24):
        pillow = at.at(side * width, 0.3 - depth / 2, top, lean=-at.between(0, 0.8))
        pillow.piece().add(at.paint("objects", 0.4), (0, 0, 0), (0.62, 0.45, 0.2), BALL)


def cabinet(at: Builder, width: float, depth: float) -> None:
    at = at.piece()
    paint = at.paint("furniture", 0.15)
    height = at.between(0.5, 1.1) if at.chance(0.7) else at.between(1.5, 2.1)
    at.add(paint, (0, 0, 0), (width, depth, height))
    rows, handle = int(at.random.integers(1, 5)), at.paint("furniture")
    for z in np.arange(rows) * height / rows:
        at.add(paint, (0, depth / 2, z + 0.04), (width - 0.05, 0.03, height / rows - 0.05))
        at.add(handle, (0, depth / 2, z + height / rows * 0.7), (0.12, 0.08, 0.02))
    if height < 0.9 and at.chance(0.4):
        screen(at.at(0, 0, height), at.between(0.7, 1.2))
    else:
        clutter(at.at(0, 0, height), width, depth, 5)


def shelves(at: Builder, width: float, depth: float) -> None:
    at = at.piece()
    paint, height = at.paint("furniture", 0.15), at.between(0.9, 2.1)
    at.add(paint, (0, -depth / 2, 0), (width, 0.02, height))
    for side in (-0.5, 0.5):
        at.add(paint, (side * width, 0, 0), (0.03, depth, height))
    for z in np.linspace(0.05, height, int(height / 0.36) + 1):
        at.add(paint, (0, 0, z - 0.03), (width, depth, 0.03))
        if at.chance(0.55):
            clutter(at.at(0, 0, z), width, depth / 2, 4, 0.25)
            continue
        # NYU calls a bookshelf furniture, books and all, about as often as not.
        label = "books" if at.chance(0.5) else "furniture"
        for x in np.arange(0.06 - width / 2, at.between(0, width / 2), 0.06):
            size = (0.055, depth * at.between(0.6, 0.85), at.between(0.18, 0.28))
            at.add(at.paint(label, pattern=0.7), (x, 0, z), size)


def seated_person(at: Builder) -> None:
    chair(at)
    person(at.at(0, -0.08), sits=True)


def person(at: Builder, sits: bool = False) -> None:
    at = at.piece()
    top, trousers = at.paint("person", pattern=0.3), at.paint("person", 0.04, 0.45)
    skin = Paint("person", np.array([0.85, 0.63, 0.52]) * at.between(0.3, 1))
    tall, stout = at.between(0.88, 1.1), at.between(0.9, 1.25)
    hip, stride = 0.55 if sits else 0.9 * tall, at.between(-0.3, 0.3)
    shoulder = hip + 0.53 * tall

    def limb(
        joint: Builder, paints: tuple[Paint, Paint], size: tuple[float, float], bend: float
    ) -> None:
        thick, length = size[0] * stout, size[1] * tall
        joint.add(paints[0], (0, 0, -length), (thick, thick, length), CYLINDER)
        joint.add(paints[0], (0, 0, -thick / 2), (thick, thick, thick), BALL)
        lower = joint.at(0, 0, 0.02 - length, lean=bend)
        lower.add(paints[1], (0, 0, -length), (0.8 * thick, 0.8 * thick, length), CYLINDER)

    for side in (-1, 1):
        leg = at.at(side * 0.095 * stout, 0, hip, lean=1.45 if sits else side * stride)
        limb(leg, (trousers, trousers), (0.16, 0.45), -at.between(0, 0.2) - 1.2 * sits)
        arm = at.at(side * 0.21 * stout, 0, shoulder - 0.04, side * 0.4, at.between(-0.3, 0.5))
        limb(arm, (top, skin if at.chance(0.4) else top), (0.095, 0.32), at.between(0, 1.3) ** 2)
    at.add(top, (0, 0, hip - 0.05), (0.35 * stout, 0.23 * stout, shoulder - hip), CYLINDER)
    at.add(top, (0, 0, shoulder - 0.28), (0.42 * stout, 0.26 * stout, 0.36), BALL)
    at.add(skin, (0, 0.02, shoulder + 0.05), (0.16, 0.19, 0.25), BALL)
    at.add(at.paint("person", 0.03, 0.35), (0, -0.01, shoulder + 0.12), (0.18, 0.2, 0.2), BALL)
