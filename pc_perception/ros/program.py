"""Run a node as a program."""

import logging
import os

import rclpy.logging
from rclpy.node import Node

from pc_perception.ros.cloud_node import CloudNode
from pc_perception.ros.runtime import ros_running, spin_until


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
    with ros_running() as stop:
        try:
            node = kind(stop)
        except ValueError as error:
            rclpy.logging.get_logger(kind.NAME).fatal(str(error))
            return 1
        logging.getLogger("pc_perception").addHandler(_ToRosLog(node))
        logging.getLogger("pc_perception").setLevel(logging.INFO)
        spin_until(node, stop)
        node.loader.request(None)
        node.on_deactivate(None)
        node.destroy_node()
    if node.loader.busy:  # A compiler or an engine build cannot be interrupted.
        os._exit(node.failed)
    return int(node.failed)
