"""Label a depth sensor's clouds: ros2 launch pc_perception perception.launch.py input:=TOPIC."""

import atexit
import copy
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from pc_perception.settings import HELP, SHIPPED_MODELS

_ARGUMENTS = {
    "input": "The PointCloud2 topic to label.",
    **{
        name: HELP[name]
        for name in ("model", "k", "num_points", "backend", "precision", "category")
    },
    "mode": "For a classifier: whole takes each cloud as one isolated object.",
    "params_file": "A YAML file of parameters; an argument that is given beats it.",
    "namespace": "The namespace of the node and its topics.",
    "use_sim_time": "true to follow /clock.",
    "rviz": "true to show the labelled cloud in rviz2.",
}


def _integer(name: str, text: str) -> int:
    if not text.removeprefix("-").isdecimal():
        raise ValueError(f"{name} must be an integer, not {text!r}. {HELP[name]}")
    return int(text)


def _boolean(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{name} must be true or false, not {text!r}")
    return text.lower() in ("true", "1")


def _parameter_sets(section: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in section.items():
        if key == "ros__parameters":
            section[key] = value or {}
            yield section[key]
        elif isinstance(value, dict):
            yield from _parameter_sets(value)


def _merged(params_file: Path, overrides: dict[str, Any]) -> dict[str, Any]:
    """ROS lets a file's later section beat the command line, so every section gets the values."""
    sections = yaml.safe_load(params_file.read_bytes()) or {}
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise ValueError(f"params_file {params_file} must start with `/**:` and `ros__parameters:`")
    if overrides:
        sections.setdefault("/**", {"ros__parameters": {}})
    for parameters in _parameter_sets(sections):
        parameters.update(copy.deepcopy(overrides))
    return sections


def _as_file(sections: dict[str, Any]) -> str:
    with tempfile.NamedTemporaryFile("w", prefix="pc_perception_", delete=False) as file:
        yaml.safe_dump(sections, file, sort_keys=False)
    atexit.register(os.remove, file.name)
    return file.name


def _is_classifier(model: str) -> bool:
    """A launch runs on the system's Python, which may lack safetensors; its header is JSON."""
    shipped = SHIPPED_MODELS / f"{model}.safetensors"
    try:
        with (shipped if shipped.is_file() else Path(model).expanduser()).open("rb") as file:
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), 1 << 24)))
        return json.loads(header["__metadata__"]["card"])["task"] == "classification"
    except (OSError, ValueError, KeyError, TypeError):
        return False  # The node says what is wrong with it.


def _end_with_the_node(event: ProcessExited, context: LaunchContext) -> Shutdown:
    if event.returncode and not context.is_shutdown:  # A plain shutdown would report success.
        raise RuntimeError("the node stopped; its message above says why")
    return Shutdown()


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: text for name in _ARGUMENTS if (text := context.launch_configurations[name])}
    config = Path(get_package_share_directory("pc_perception")) / "config"
    params_file = Path(given.get("params_file", config / "segmentation.yaml")).expanduser()
    if not params_file.is_file():
        raise ValueError(f"params_file {params_file} does not exist")

    clock = {name: _boolean(name, given[name]) for name in given.keys() & {"use_sim_time"}}
    texts = given.keys() & {"model", "backend", "precision", "category", "mode"}
    overrides: dict[str, Any] = {name: given[name] for name in texts}
    overrides |= {name: _integer(name, given[name]) for name in given.keys() & {"k", "num_points"}}
    if "input" in given:
        overrides["input_topics"] = [given["input"]]

    sections = _merged(params_file, overrides | clock)
    models = [str(own["model"]) for own in _parameter_sets(sections) if "model" in own]
    name = "classification" if models and all(map(_is_classifier, models)) else "segmentation"

    shared = {"package": "pc_perception", "namespace": given.get("namespace"), "output": "screen"}
    nodes = [
        Node(
            executable=f"{name}_node",
            name=name,
            parameters=[_as_file(sections)],
            on_exit=_end_with_the_node,
            **shared,
        )
    ]
    if _boolean("rviz", given.get("rviz", "false")):
        if name == "classification":
            raise ValueError("rviz shows labelled clouds, and a classifier publishes none")
        layout = str(config / "perception.rviz")
        nodes.append(
            Node(executable="cloud_viewer", arguments=[layout], parameters=[clock], **shared)
        )
    return nodes


def generate_launch_description() -> LaunchDescription:
    # An empty default tells an argument that was left out from one that was given.
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in _ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])
