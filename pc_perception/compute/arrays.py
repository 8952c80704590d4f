"""The array type of annotations; docstrings give shapes and dtypes."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]


def read_only(array: Array) -> Array:
    """A kernel is compiled once for writable arrays and once for others; this saves one."""
    view = array.view()
    view.flags.writeable = False
    return view
