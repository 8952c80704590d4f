"""What the nodes share: the newest cloud goes to a model on a worker thread."""

import abc
import logging
import os
import threading
import time
import traceback
from collections.abc import Mapping
from typing import Any, ClassVar

import rclpy.logging
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import LabelInfo

from pc_perception.ros import messages
from pc_perception.ros.cloud_input import CloudInput
from pc_perception.ros.newest import Newest
from pc_perception.ros.parameters import Parameter, declare_parameters
from pc_perception.ros.runtime import ros_running, spin_until

# Reliable reaches both kinds of subscriber, and keep-last never waits for a slow one.
RESULT_QOS = QoSProfile(depth=2)
_LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_THROTTLE_S = 10.0


class CloudNode(Node, abc.ABC):
    """The executor only keeps the newest cloud; `work` answers it on another thread."""

    NAME: ClassVar[str]
    PARAMETERS: ClassVar[Mapping[str, Parameter]]

    def __init__(self) -> None:
        super().__init__(self.NAME)
        try:
            self.given = declare_parameters(self, self.PARAMETERS)
        except ValueError:
            self.destroy_node()
            raise
        self.up = self.given["up"] if any(self.given["up"]) else None
        self.loaded = False
        self.frames: Newest[PointCloud2] = Newest()
        self._label_info = self.create_publisher(LabelInfo, "~/label_info", _LATCHED_QOS)
        self._input = CloudInput(self, self.given["input_topics"][0], self.frames.put)

    @abc.abstractmethod
    def load(self, *settings: Any) -> Any:
        """Make the pipeline from the model, K, N and back end, keep it, and return it."""

    @abc.abstractmethod
    def answer(self, message: PointCloud2) -> None:
        """Publish a cloud's results."""

    def work(self) -> None:
        """Load the model, then answer frames until `frames` is closed."""
        self._start()
        log = self.get_logger()
        for message in self.frames:
            try:
                self.answer(message)
            except ValueError as error:
                log.warning(f"skipped a cloud: {error}", throttle_duration_sec=_THROTTLE_S)
            except Exception:  # One frame must not take a robot's perception down.
                log.error(traceback.format_exc(), throttle_duration_sec=_THROTTLE_S)

    def _start(self) -> None:
        given, started = self.given, time.monotonic()
        self.get_logger().info(
            f"loading {given['model']}; the first start on a machine compiles for a minute or so"
        )
        pipeline = self.load(
            given["model"],
            given["k"] or None,
            given["num_points"] or None,
            given["backend"],
            given["precision"],
        )
        pipeline.warm_up()
        self.loaded = True
        info = messages.label_info(pipeline.classes)
        info.header.stamp = self.get_clock().now().to_msg()
        self._label_info.publish(info)
        self.get_logger().info(
            f"ready after {time.monotonic() - started:.1f} s: labelling {self._input.topic} on "
            f"{pipeline.backend} with N = {pipeline.num_points} and K = {pipeline.k}"
        )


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


def run_node(kind: type[CloudNode]) -> int:
    """Run a node until Ctrl-C, and return the exit code."""
    failed = threading.Event()
    with ros_running() as stop:
        try:
            node = kind()
        except ValueError as error:
            rclpy.logging.get_logger(kind.NAME).fatal(str(error))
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
