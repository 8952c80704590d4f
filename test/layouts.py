"""PointCloud2 look-alikes, packed by `struct` so that they share no code with the decoder."""

import struct
from types import SimpleNamespace

import numpy as np

_DATATYPES = dict(zip("bBhHiIfdqQ?", range(1, 12), strict=True))

XYZ = [("x", "f", 0), ("y", "f", 4), ("z", "f", 8)]


def pack(xyz, rgb, fields, step, row_padding=0, big_endian=False, alpha=0):
    """`xyz` and `rgb` are (height, width, 3); `fields` are (name, struct code, offset)."""
    height, width, _ = xyz.shape
    row_step, order = width * step + row_padding, ">" if big_endian else "<"
    data = bytearray(b"\xa5" * (height * row_step))
    for row, column in np.ndindex(height, width):
        red, green, blue = map(int, rgb[row, column])
        values = dict(zip("xyzrgb", [*xyz[row, column], red, green, blue], strict=True))
        for name, code, offset in fields:
            place = row * row_step + column * step + offset
            if name in ("rgb", "rgba"):
                bits = alpha << 24 | red << 16 | green << 8 | blue
                struct.pack_into(order + "I", data, place, bits)
            elif name in values:
                struct.pack_into(order + code, data, place, values[name])
    described = [
        SimpleNamespace(
            name=name, offset=offset, datatype=_DATATYPES[code[-1]], count=int(code[:-1] or 1)
        )
        for name, code, offset in fields
    ]
    return SimpleNamespace(
        height=height,
        width=width,
        fields=described,
        is_bigendian=big_endian,
        point_step=step,
        row_step=row_step,
        data=bytes(data),
        is_dense=True,
    )


def random_points(seed=0, shape=(3, 5)):
    random = np.random.default_rng(seed)
    xyz = random.normal(size=(*shape, 3)).astype(np.float32)
    return xyz, random.integers(256, size=(*shape, 3), dtype=np.uint8)
