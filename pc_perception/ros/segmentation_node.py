"""`segmentation_node`: clouds in, labelled clouds out."""

import logging
import os
import threading
import time
import traceback
from typing import Any

import rclpy.logging
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import LabelInfo

import pc_perception as pp
from pc_perception.ros import messages
from pc_perception.ros.cloud_input import CloudInput
from pc_perception.ros.newest import Newest
from pc_perception.ros.parameters import declare_parameters
from pc_perception.ros.runtime import ros_running, spin_until

# Reliable reaches both kinds of subscriber, and keep-last never waits for a slow one.
_CLOUD_QOS = QoSProfile(depth=2)
_LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_THROTTLE_S = 10.0


class SegmentationNode(Node):
    """The executor only keeps the newest cloud; `work` labels it on another thread."""

    def __init__(self) -> None:
        super().__init__("segmentation")
        try:
            self._settings = declare_parameters(self)
        except ValueError:
            self.destroy_node()
            raise
        self.loaded = False
        self.frames: Newest[PointCloud2] = Newest()
        self._labeled = self.create_publisher(PointCloud2, "~/labeled", _CLOUD_QOS)
        self._sampled = self.create_publisher(PointCloud2, "~/labeled_sampled", _CLOUD_QOS)
        self._label_info = self.create_publisher(LabelInfo, "~/label_info", _LATCHED_QOS)
        self._input = CloudInput(self, self._settings["input_topics"][0], self.frames.put)

    def work(self) -> None:
        """Load the model, then label frames until `frames` is closed."""
        segmenter = self._load()
        tracker = pp.GroundTracker()
        log = self.get_logger()
        for message in self.frames:
            try:
                self._label(message, segmenter, tracker)
            except ValueError as error:
                log.warning(f"skipped a cloud: {error}", throttle_duration_sec=_THROTTLE_S)
            except Exception:  # One frame must not take a robot's perception down.
                log.error(traceback.format_exc(), throttle_duration_sec=_THROTTLE_S)

    def _load(self) -> "pp.Segmenter":
        given, started = self._settings, time.monotonic()
        self.get_logger().info(
            f"loading {given['model']}; the first start on a machine compiles for a minute or so"
        )
        segmenter = pp.Segmenter(
            given["model"], given["k"] or None, given["num_points"] or None, given["backend"]
        )
        segmenter.warm_up()
        self._build_sampled = messages.LabelledClouds(segmenter.card.palette)
        self._build_labeled = messages.LabelledClouds(segmenter.card.palette)
        self.loaded = True
        info = messages.label_info(segmenter.classes)
        info.header.stamp = self.get_clock().now().to_msg()
        self._label_info.publish(info)
        self.get_logger().info(
            f"ready after {time.monotonic() - started:.1f} s: labelling {self._input.topic} on "
            f"{segmenter.backend} with N = {segmenter.num_points} and K = {segmenter.k}"
        )
        return segmenter

    def _label(self, message: PointCloud2, segmenter: "pp.Segmenter", tracker: Any) -> None:
        if not self._labeled.get_subscription_count() + self._sampled.get_subscription_count():
            return
        up, height_m = self._settings["up"], self._settings["origin_height_m"]
        cloud = pp.Cloud.from_msg(message)
        result = segmenter(
            cloud, up if any(up) else None, -height_m if height_m >= 0 else None, tracker
        )
        for publisher, build, shape, points in (
            (self._sampled, self._build_sampled, (1, len(result.sampled.xyz)), result.sampled),
            (self._labeled, self._build_labeled, cloud.shape, result),
        ):
            if publisher.get_subscription_count():
                publisher.publish(build(message.header, shape, points))


class _ToRosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._log = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to the line that logs it.
        if record.levelno >= logging.WARNING:
            self._log.warning(record.getMessage())
        else:
            self._log.info(record.getMessage())


def main() -> int:
    failed = threading.Event()
    with ros_running() as stop:
        try:
            node = SegmentationNode()
        except ValueError as error:
            rclpy.logging.get_logger("segmentation").fatal(str(error))
            return 1
        logging.getLogger("pc_perception").addHandler(_ToRosLog(node))
        logging.getLogger("pc_perception").setLevel(logging.INFO)

        def work() -> None:
            try:
                node.work()
            except Exception as error:
                expected = isinstance(error, ValueError | RuntimeError)
                node.get_logger().fatal(str(error) if expected else traceback.format_exc())
                failed.set()
                stop.set()

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        spin_until(node, stop)
        node.frames.close()
        if node.loaded or failed.is_set():
            worker.join()
        exit_code = int(failed.is_set())
        node.destroy_node()
    if worker.is_alive():  # A compiler or an engine build cannot be interrupted.
        os._exit(exit_code)
    return exit_code


if __name__ == "__main__":
    raise SystemExit(main())
