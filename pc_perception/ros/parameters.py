"""The nodes' parameters."""

import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException, ParameterException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from pc_perception import settings


@dataclass(frozen=True)
class Parameter:
    default: Any
    description: str
    valid_values: str
    accepts: Callable[[Any], bool]
    limits: tuple[float, float] | None = None

    def descriptor(self) -> ParameterDescriptor:
        descriptor = ParameterDescriptor(
            description=self.description, additional_constraints=self.valid_values, read_only=True
        )
        # People write 1 for 1.0, and ROS would refuse that.
        descriptor.dynamic_typing = self.accepts in (_is_vector, _is_height)
        if self.limits and isinstance(self.default, int):
            descriptor.integer_range = [
                IntegerRange(from_value=self.limits[0], to_value=self.limits[1], step=1)
            ]
        elif self.limits:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=self.limits[0], to_value=self.limits[1])
            ]
        return descriptor


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_vector(value: Any) -> bool:
    return hasattr(value, "__len__") and len(value) == 3 and all(map(_is_number, value))


def _is_height(value: Any) -> bool:
    return _is_number(value) and (value == -1 or 0 <= value <= 100)


def _is_one_topic(value: Any) -> bool:
    try:
        return len(value) == 1 and validate_topic_name(value[0])
    except InvalidTopicNameException:
        return False


def _size(name: str, limits: tuple[int, int]) -> Parameter:
    low, high = limits
    valid_values = f"an integer from {low} to {high}, or 0 for unset"
    return Parameter(
        0, settings.HELP[name], valid_values, lambda n: n == 0 or low <= n <= high, (0, high)
    )


def _choice(name: str, choices: Sequence[str]) -> Parameter:
    """The first is the default."""
    return Parameter(
        choices[0], settings.HELP[name], f"one of {', '.join(choices)}", choices.__contains__
    )


_SHARED = {
    "input_topics": Parameter(
        ["points"], "The PointCloud2 topic to label.", "a list of one topic name", _is_one_topic
    ),
    "model": Parameter(
        settings.DEFAULT_MODEL,
        settings.HELP["model"],
        f"a shipped model's name, such as {settings.DEFAULT_MODEL}, or a path",
        bool,
    ),
    "k": _size("k", settings.K_RANGE),
    "num_points": _size("num_points", settings.NUM_POINTS_RANGE),
    "backend": _choice("backend", settings.BACKENDS),
    "precision": _choice("precision", settings.PRECISIONS),
    "up": Parameter(
        [0.0, 0.0, 0.0], settings.HELP["up"], "three numbers, all 0 for unset", _is_vector
    ),
}
SEGMENTATION = _SHARED | {
    "category": Parameter("", settings.HELP["category"], "text, empty for unset", lambda _: True),
    "origin_height_m": Parameter(
        -1.0,
        "Height of the cloud frame's origin above the floor; unset, it is found from the cloud.",
        "a number from 0 to 100, or -1 for unset",
        _is_height,
        (-1.0, 100.0),
    ),
}
CLASSIFICATION = _SHARED | {
    "model": Parameter("", settings.HELP["model"], "a classifier's name or path", bool),
    "mode": Parameter(
        "whole",
        "whole takes each cloud as one isolated object.",
        "whole",
        lambda mode: mode == "whole",
    ),
}


def declare_parameters(node: Node, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """Return every parameter's value, or raise a ValueError that names a bad one."""
    values = {}
    for name, parameter in parameters.items():
        problem = f"parameter {name} must be {parameter.valid_values}"
        try:
            values[name] = node.declare_parameter(
                name, parameter.default, parameter.descriptor()
            ).value
        except ParameterException as error:
            raise ValueError(f"{problem}: {error}") from error
        if values[name] is None or not parameter.accepts(values[name]):
            raise ValueError(f"{problem}, not {values[name]!r}")
    _point_out_typos(node, set(parameters))
    return values


def _point_out_typos(node: Node, names: set[str]) -> None:
    """Other names are no error: a file's `/**` section may serve other nodes too."""
    for name in node._parameter_overrides.keys() - names:  # rclpy has no public list.
        for meant in difflib.get_close_matches(name, names, n=1, cutoff=0.8):
            node.get_logger().warning(f"there is no parameter {name}; did you mean {meant}?")
