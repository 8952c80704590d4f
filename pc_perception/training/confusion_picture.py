"""Draw a confusion matrix."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pc_perception.compute.files import atomically
from pc_perception.training.metrics import Confusion

_CELL = 30
_FULL = np.array([8, 69, 148])


def draw_confusion(confusion: Confusion, path: Path) -> None:
    """A row is a true class, and a cell the percentage of it that got the column's label."""
    counts, names = confusion.counts, [*confusion.classes, "(other)"]
    rows = np.flatnonzero(counts.sum(1))
    columns = np.union1d(rows, np.flatnonzero(counts.sum(0)))
    font = ImageFont.load_default(13)
    margin = 44 + int(max(map(font.getlength, names)))
    size = (margin + _CELL * len(columns) + 10, margin + _CELL * len(rows) + 10)
    picture = Image.new("RGB", size, "white")
    for title, shown, turn in (("truth", rows, False), ("predicted", columns, True)):
        strip = Image.new("RGB", (margin, _CELL * len(shown)), "white")
        pen = ImageDraw.Draw(strip)
        for place, label in enumerate(shown):
            spot = (6 if turn else margin - 6, (place + 0.5) * _CELL)
            pen.text(spot, names[label], "black", font, "lm" if turn else "rm")
        picture.paste(strip.rotate(90 * turn, expand=True), (margin, 0) if turn else (0, margin))
        corner = (margin - 6, 12) if turn else (6, margin - 10)
        ImageDraw.Draw(picture).text(corner, title, "grey", font, "rm" if turn else "lm")

    pen = ImageDraw.Draw(picture)
    shares = counts[np.ix_(rows, columns)] / counts[rows].sum(1, keepdims=True)
    for (row, column), share in np.ndenumerate(shares):
        left, top = margin + column * _CELL, margin + row * _CELL
        colour = tuple((245 + np.sqrt(share) * (_FULL - 245)).astype(int).tolist())
        pen.rectangle((left, top, left + _CELL - 2, top + _CELL - 2), colour)
        if share >= 0.005:
            middle = (left + _CELL / 2 - 1, top + _CELL / 2 - 1)
            pen.text(middle, f"{100 * share:.0f}", "white" if share > 0.3 else "black", font, "mm")
    with atomically(path) as draft:
        picture.save(draft)
