"""Models and inputs for the tests of back ends."""

import numpy as np
import onnxruntime
from tiny_models import random_model

from pc_perception.backends.cpu import CpuBackend
from pc_perception.backends.deployed import Deployed
from pc_perception.backends.onnx_export import export_onnx
from pc_perception.models.architectures import ARCHITECTURES
from pc_perception.models.catalogue import load_card, load_model, model_names
from pc_perception.ops import plain_torch

# Every shipped model, and each architecture that none of them has.
_SHIPPED = {name: load_card(name).architecture for name in model_names() if name != "dgcnn_s3dis"}
EVERY_NETWORK = [*_SHIPPED, *(name for name in ARCHITECTURES if name not in _SHIPPED.values())]


def any_model(name):
    return random_model(name) if name in ARCHITECTURES else load_model(name)


def on_cpu(model, k, inputs):
    return CpuBackend(Deployed(model, inputs[0].shape[1], k))(inputs)


def in_plain_torch(network, inputs):
    with plain_torch():
        return CpuBackend(network)(inputs)


def in_onnx_runtime(network, inputs, graph=None):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(graph or export_onnx(network), options)
    scores = []
    for first in range(0, len(inputs[0]), network.batch):
        parts = (array[first : first + network.batch] for array in inputs)
        named = zip(network.inputs, parts, strict=True)
        scores += session.run(None, {spec.name: part for spec, part in named})
    return np.concatenate(scores)
