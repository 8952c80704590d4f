"""Measure the real node through its topics: start, rate, latency and memory."""

import multiprocessing
import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import rclpy
from inputs import DATA
from rclpy.node import Node
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from pc_perception.ros.demo import running
from pc_perception.ros.runtime import ros_running, spin_until, stay_on_this_machine

_SECONDS = 20
_CAMERA_HZ = 30


def listen(topic: str, qos: QoSProfile | int, seconds: float) -> np.ndarray:
    """Return rows of arrival time and stamp, from the first cloud on."""
    node, done, heard = Node("benchmark"), threading.Event(), []

    def receive(message: PointCloud2) -> None:
        heard.append((time.time(), message.header.stamp.sec + message.header.stamp.nanosec / 1e9))
        if heard[-1][0] >= heard[0][0] + seconds:
            done.set()

    node.create_subscription(PointCloud2, topic, receive, qos)
    node.create_timer(seconds + 300, done.set)
    spin_until(node, done)
    node.destroy_node()
    return np.array(heard)


def stall() -> None:
    rclpy.init()
    node = Node("stalled")
    node.create_subscription(
        PointCloud2, "segmentation/labeled", lambda _: signal.raise_signal(signal.SIGSTOP), 2
    )
    rclpy.spin(node)


def report(case: str, topic: str, qos: QoSProfile | int = 2) -> None:
    arrivals, stamps = listen(topic, qos, 2 + _SECONDS).T
    steady = arrivals > arrivals[0] + 2
    median, slow = 1e3 * np.percentile((arrivals - stamps)[steady], (50, 95))
    lost = 1 - (steady.sum() - 1) / round(_CAMERA_HZ * np.ptp(stamps[steady]))
    print(f"| {case} | {lost:.1%} | {median:.0f} | {slow:.0f} |", flush=True)


def segmentation() -> str:
    with running("segmentation_node"):  # The first start on a machine compiles.
        listen("segmentation/labeled", 2, 0)
    started = time.time()
    with running("segmentation_node") as node:
        start_s = listen("segmentation/labeled", 2, 0)[0, 0] - started
        report("`~/labeled`, reliable", "segmentation/labeled")
        report("`~/labeled`, best effort", "segmentation/labeled", qos_profile_sensor_data)
        report("`~/labeled_sampled`", "segmentation/labeled_sampled")
        report("`~/filtered`", "segmentation/filtered")
        stalled = multiprocessing.get_context("spawn").Process(target=stall)
        stalled.start()
        try:
            report("`~/labeled`, beside a frozen subscriber", "segmentation/labeled")
        finally:
            stalled.kill()
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{node.pid}/status").read_text())[0]
    return f"first result {start_s:.1f} s after a second start; peak memory {int(peak) >> 10} MiB"


def main() -> None:
    stay_on_this_machine()
    file = [str(DATA / "sensors/office1.pcd")] if DATA else []
    with ros_running(), running("simulated_camera", *file):
        print("| Subscriber | Frames lost | Median latency, ms | 95%, ms |\n|---|---|---|---|")
        report("the camera itself, with no node", "points")
        summary = segmentation()
        with running("classification_node"):
            report("the classification node's `~/labeled`", "classification/labeled")
    print(f"\n{summary}")


if __name__ == "__main__":
    main()
