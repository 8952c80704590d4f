import os
from pathlib import Path

import pytest

import pc_perception as pp
from pc_perception.training.simulator.views import sweep


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU and a CUDA build of torch")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("PC_PERCEPTION_DATA"):
        pytest.skip("PC_PERCEPTION_DATA does not name the data folder")
    return Path(os.environ["PC_PERCEPTION_DATA"]).resolve()


@pytest.fixture(scope="session")
def segmenter():
    return pp.Segmenter(backend="cpu")


@pytest.fixture(scope="session")
def frame():
    """A noisy 320x240 view of a simulated room, with its true labels."""
    return sweep(seed=1, count=1, width=320)[0]


@pytest.fixture(scope="session")
def cloud(frame):
    return frame.cloud()
