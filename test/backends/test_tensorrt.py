import numpy as np
import onnxruntime
import pytest
import torch
from tiny_models import example_inputs, random_model

import pc_perception as pp
from pc_perception.backends.choose import open_backend
from pc_perception.backends.interface import BackendError
from pc_perception.backends.onnx_export import export_onnx
from pc_perception.backends.pytorch import TorchBackend
from pc_perception.backends.tensorrt_build import build_engine
from pc_perception.backends.tensorrt_run import cached_engine
from pc_perception.models.architectures import ARCHITECTURES
from pc_perception.models.catalogue import load_model


@pytest.fixture(scope="module")
def graph():
    return export_onnx(load_model("indoor"), 2048, 12)


def test_the_exported_graph_gives_the_cpu_paths_scores(graph, network_inputs):
    session = onnxruntime.InferenceSession(graph)
    named = zip(session.get_inputs(), network_inputs, strict=True)
    (scores,) = session.run(None, {port.name: array[None] for port, array in named})
    expected = TorchBackend(load_model("indoor"), 12, "cpu")([a[None] for a in network_inputs])
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "scene_unet"])
def test_a_published_network_exports_and_builds(tensorrt, name):
    model = random_model(name)
    inputs = [tensor.numpy() for tensor in example_inputs(model.card, batch=2, num_points=256)]
    graph = export_onnx(model, 256, 17, batch=2)
    session = onnxruntime.InferenceSession(graph)
    (scores,) = session.run(
        None, dict(zip((p.name for p in session.get_inputs()), inputs, strict=True))
    )
    assert scores.shape == (2, *model.card.output_shape(256))
    expected = TorchBackend(model, 17, "cpu")(inputs)
    assert np.linalg.norm(scores - expected) < 2e-3 * np.linalg.norm(expected)
    assert build_engine(graph)[1:4] == b"trt"


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "scene_unet"])
def test_a_published_network_agrees_on_the_gpu(tensorrt, name, backend):
    model = random_model(name)
    inputs = [tensor.numpy() for tensor in example_inputs(model.card, batch=3, num_points=256)]
    found, expected = (open_backend(own, model, 256, 17, 4)(inputs) for own in (backend, "cpu"))
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


def test_a_graph_that_does_not_parse_is_reported(tensorrt):
    with pytest.raises(BackendError, match="could not read the model"):
        build_engine(b"not onnx")


def test_the_cache_notices_other_graphs_other_gpus_and_damage(
    tensorrt, graph, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def load(plan):  # Loading for real needs a GPU; like TensorRT, this answers damage with None.
        return plan if plan[1:4] == b"trt" else None

    first = cached_engine(graph, "one GPU", load)
    (path,) = tmp_path.rglob("*.engine")
    path.write_bytes(first + b"from the cache")
    assert cached_engine(graph, "one GPU", load).endswith(b"from the cache")
    path.write_bytes(b"damaged")
    assert cached_engine(graph, "one GPU", load) == path.read_bytes() != b"damaged"
    cached_engine(graph, "another GPU", load)
    retrained = load_model("indoor")
    retrained.network.head.bias.data += 1
    cached_engine(export_onnx(retrained, 2048, 12), "one GPU", load)
    assert len(list(tmp_path.rglob("*.engine"))) == 3


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
def test_without_a_gpu_auto_is_the_cpu_and_a_demand_is_refused(backend):
    assert pp.Segmenter().backend == "cpu"
    with pytest.raises(BackendError, match=f"backend {backend} cannot run: it needs an NVIDIA GPU"):
        pp.Segmenter(backend=backend)


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu(segmenter, cloud):
    assert np.mean(pp.Segmenter(backend="cuda")(cloud).labels == segmenter(cloud).labels) > 0.995


@pytest.mark.gpu
def test_auto_takes_tensorrt_and_agrees_with_the_cpu(tensorrt, segmenter, cloud):
    on_gpu = pp.Segmenter()
    assert on_gpu.backend == "tensorrt"
    assert np.mean(on_gpu(cloud).labels == segmenter(cloud).labels) > 0.995
