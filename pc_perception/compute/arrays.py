"""The array type of annotations; docstrings give shapes and dtypes."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
