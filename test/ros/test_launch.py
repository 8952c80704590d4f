import os
import shutil
from pathlib import Path

import pytest
import yaml
from rclpy.qos import ReliabilityPolicy
from ros_probe import PATIENCE_S, Program, start_node
from sensor_msgs.msg import PointCloud2

from pc_perception.ros.parameters import CLASSIFICATION, SEGMENTATION
from pc_perception.ros.viewer import fitted_layout

ROOT = Path(__file__).parents[2]
needs_ros2 = pytest.mark.skipif(not shutil.which("ros2"), reason="the ROS 2 wheels have no `ros2`")


def launch(*arguments, **options):
    return Program("ros2", "launch", "pc_perception", "perception.launch.py", *arguments, **options)


def test_the_parameter_file_and_the_manual_list_the_defaults():
    listed = yaml.safe_load((ROOT / "config/segmentation.yaml").read_text())["/**"]
    assert listed["ros__parameters"] == {name: p.default for name, p in SEGMENTATION.items()}
    manual = (ROOT / "docs/node.md").read_text()
    assert all(f"| `{name}` |" in manual for name in SEGMENTATION | CLASSIFICATION)


def test_the_rviz_layout_matches_the_node(namespace, probe, message):
    with start_node(namespace):
        camera = probe.create_publisher(PointCloud2, "points", 10)
        message.header.frame_id = "some_camera"
        answer = probe.exchange(camera, message, probe.listen("segmentation/labeled_sampled"))
        layout = yaml.safe_load((ROOT / "config/perception.rviz").read_text())
        manager = fitted_layout(layout, namespace, answer)["Visualization Manager"]
        assert manager["Global Options"]["Fixed Frame"] == "some_camera"
        assert [display["Enabled"] for display in manager["Displays"]] == [True, False]
        for display in manager["Displays"]:
            (offer,) = probe.get_publishers_info_by_topic(display["Topic"]["Value"])
            assert offer.topic_type == "sensor_msgs/msg/PointCloud2"
            wanted = ReliabilityPolicy[display["Topic"]["Reliability Policy"].upper()]
            assert offer.qos_profile.reliability == wanted
            assert display["Color Transformer"] == "RGB8"


@needs_ros2
@pytest.mark.parametrize(
    "keys", [["/**"], ["{}/segmentation"], ["{}/segmentation", "/**"], ["/**", "/**/segmentation"]]
)
def test_only_a_given_argument_beats_the_file(namespace, probe, message, tmp_path, keys):
    section = ":\n  ros__parameters: {k: 9, num_points: 512, input_topics: [other]}\n"
    (tmp_path / "mine.yaml").write_text("".join(key.format(namespace) + section for key in keys))
    arguments = f"namespace:={namespace} params_file:=mine.yaml k:=20 input:=in use_sim_time:=true"
    with launch(*arguments.split(), cwd=tmp_path) as program:
        probe.until(lambda: "ready after" in program.output or program.poll() is not None)
        assert "N = 512 and K = 20" in program.output
        camera = probe.create_publisher(PointCloud2, "in", 10)
        assert probe.exchange(camera, message, probe.listen("segmentation/labeled")).width == 320
        assert probe.count_subscribers("/clock")
        assert program.ctrl_c() == 0
        assert "process has finished cleanly" in program.output


@needs_ros2
@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("k:=many", "k must be an integer"),
        ("k:=2", "k must be an integer from 5 to 64"),
        ("model:=123", "model must be one of dgcnn_"),
        (f"params_file:={ROOT}/config/perception.rviz", "must start with `/**:`"),
        ("params_file:=absent.yaml", "absent.yaml does not exist"),
    ],
)
def test_a_bad_argument_ends_the_launch(namespace, argument, cause):
    with launch(f"namespace:={namespace}", argument) as program:
        assert program.wait(PATIENCE_S) != 0
        assert cause in program.output


@needs_ros2
def test_rviz_is_started_on_the_fitted_layout(namespace, probe, message, tmp_path):
    # This shows what rviz2 is given, and not what it draws.
    (tmp_path / "rviz2").write_text(
        f'#!/bin/sh\ncp "$2" {tmp_path}/new; mv {tmp_path}/new {tmp_path}/given'
    )
    (tmp_path / "rviz2").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with launch(f"namespace:={namespace}", "rviz:=true", env=environment):
        camera = probe.create_publisher(PointCloud2, "points", 10)
        probe.until((tmp_path / "given").exists, lambda: probe.send(camera, message))
    manager = yaml.safe_load((tmp_path / "given").read_text())["Visualization Manager"]
    assert manager["Global Options"]["Fixed Frame"] == message.header.frame_id
    assert manager["Displays"][0]["Topic"]["Value"] == f"{namespace}/segmentation/labeled"
