"""From a node's parameters to the pipelines' arguments."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from pc_perception.pipelines.placing import Mounting
from pc_perception.ros.sensors import load_message_filters


def _fields_of(kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    return {own.name: given[own.name] for own in dataclasses.fields(kind) if own.name in given}


def mounting_of(given: Mapping[str, Any]) -> Mounting:
    height_m = given["origin_height_m"]
    unset: dict[str, Any] = {
        "up": given["up"] if any(given["up"]) else None,
        "floor_m": -height_m if height_m >= 0 else None,
    }
    return Mounting(**_fields_of(Mounting, given) | unset)


def choices_of(given: Mapping[str, Any]) -> Any:
    from pc_perception.pipelines.stream import Choices

    fields = _fields_of(Choices, given)
    fields |= {
        name: tuple(filter(None, own)) for name, own in fields.items() if name.endswith("classes")
    }
    fields["category"] = fields.get("category") or None
    return Choices(**fields)


def check_inputs(topics: Sequence[str], mounting: Mounting) -> None:
    if len(set(topics)) < len(topics):
        raise ValueError(f"parameter input_topics names a topic twice: {', '.join(topics)}")
    if len(topics) > 1:
        if not mounting.target_frame:
            raise ValueError("parameter target_frame must be set for several input_topics")
        load_message_filters()
