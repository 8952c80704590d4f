"""`python -m pytest -m gpu` runs these. They need no ROS and no data."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deployments import EVERY_NETWORK, any_model, on_cpu

import pc_perception as pp
from pc_perception.backends.choose import BACKENDS, disagreement
from pc_perception.backends.deployed import Deployed
from pc_perception.cli.main import main
from pc_perception.pipelines.practice import practice_inputs

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["cuda", "tensorrt"])
def backend(request):
    if request.param == "tensorrt":
        request.getfixturevalue("tensorrt")
    return request.param


@pytest.mark.parametrize("name", EVERY_NETWORK)
@pytest.mark.parametrize(("precision", "limit"), [("fp32", 2e-3), ("fp16", 0.03)])
def test_every_network_agrees_with_the_cpu_in_a_cuda_graph(backend, name, precision, limit, caplog):
    model = any_model(name)
    inputs = [array.repeat(3, 0) for array in practice_inputs(model.card, 512, 17)]
    inputs[0] *= np.float32([1, 0.9, 0.8])[:, None, None]
    on_gpu = BACKENDS[backend](Deployed(model, 512, 17, 2, precision))
    assert disagreement(on_gpu(inputs), on_cpu(model, 17, inputs)) < limit
    assert "without a CUDA graph" not in caplog.text


def test_a_frame_gets_the_cpus_labels_while_another_model_loads(backend, segmenter, cloud):
    on_gpu, expected = pp.Segmenter(backend=backend), segmenter(cloud).labels
    assert on_gpu.precision == "fp16"
    with ThreadPoolExecutor() as pool:
        other = pool.submit(pp.Segmenter, k=11, backend=backend)
        while np.mean(on_gpu(cloud).labels == expected) > 0.99 and not other.done():
            pass
        assert np.mean(on_gpu(cloud).labels == expected) > 0.99
        assert other.result().k == 11


def test_build_spares_the_next_start_its_engine(tensorrt, caplog):
    assert main(["build", "-k", "13"]) == 0
    caplog.clear()
    caplog.set_level(logging.INFO, "pc_perception")
    assert pp.Segmenter(k=13).backend == "tensorrt"
    assert "building" not in caplog.text


def test_bench_times_both_peers(tensorrt, capsys):
    assert main(["bench", "--json", "--networks", "gcn3d_classifier"]) == 0
    times = json.loads(capsys.readouterr().out)["networks"]["gcn3d_classifier"]
    assert min(times[f"{rival}_ms"] for rival in ("ours", "torch", "tensorrt")) > 0
