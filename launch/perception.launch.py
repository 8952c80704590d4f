"""Label a depth sensor's clouds: ros2 launch pc_perception perception.launch.py input:=TOPIC."""

import atexit
import copy
import os
import tempfile
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from pc_perception.settings import HELP

_ARGUMENTS = {
    "input": "The PointCloud2 topic to label.",
    **{name: HELP[name] for name in ("model", "k", "num_points", "backend")},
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


def _merged_file(params_file: Path, overrides: dict[str, Any]) -> str:
    """ROS lets a file's later section beat the command line, so every section gets the values."""

    def override(section: dict[str, Any]) -> None:
        for key, value in section.items():
            if key == "ros__parameters":
                section[key] = (value or {}) | copy.deepcopy(overrides)
            elif isinstance(value, dict):
                override(value)

    sections = yaml.safe_load(params_file.read_bytes()) or {}
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise ValueError(f"params_file {params_file} must start with `/**:` and `ros__parameters:`")
    if overrides:
        sections.setdefault("/**", {"ros__parameters": {}})
    override(sections)
    with tempfile.NamedTemporaryFile("w", prefix="pc_perception_", delete=False) as file:
        yaml.safe_dump(sections, file, sort_keys=False)
    atexit.register(os.remove, file.name)
    return file.name


def _end_with_the_node(event: ProcessExited, context: LaunchContext) -> Shutdown:
    if event.returncode and not context.is_shutdown:  # A plain shutdown would report success.
        raise RuntimeError("segmentation_node stopped; its message above says why")
    return Shutdown()


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: text for name in _ARGUMENTS if (text := context.launch_configurations[name])}
    config = Path(get_package_share_directory("pc_perception")) / "config"
    params_file = Path(given.get("params_file", config / "segmentation.yaml")).expanduser()
    if not params_file.is_file():
        raise ValueError(f"params_file {params_file} does not exist")

    clock = {name: _boolean(name, given[name]) for name in given.keys() & {"use_sim_time"}}
    overrides: dict[str, Any] = {name: given[name] for name in given.keys() & {"model", "backend"}}
    overrides |= {name: _integer(name, given[name]) for name in given.keys() & {"k", "num_points"}}
    if "input" in given:
        overrides["input_topics"] = [given["input"]]

    shared = {"package": "pc_perception", "namespace": given.get("namespace"), "output": "screen"}
    nodes = [
        Node(
            executable="segmentation_node",
            name="segmentation",
            parameters=[_merged_file(params_file, overrides | clock)],
            on_exit=_end_with_the_node,
            **shared,
        )
    ]
    if _boolean("rviz", given.get("rviz", "false")):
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
