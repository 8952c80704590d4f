import importlib.util
import uuid

import pytest

if not importlib.util.find_spec("rclpy"):
    collect_ignore_glob = ["*"]


@pytest.fixture(scope="session", autouse=True)
def ros():
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from pc_perception.ros.runtime import stay_on_this_machine

    stay_on_this_machine()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture(scope="module")
def namespace():
    return f"/test_{uuid.uuid4().hex[:8]}"


@pytest.fixture
def probe(namespace):
    from ros_probe import Probe

    node = Probe(namespace)
    yield node
    node.destroy_node()


@pytest.fixture
def message(cloud):
    from pc_perception.ros.simulated_camera import camera_message

    return camera_message(cloud)
