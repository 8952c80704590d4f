"""Checkpoints as the authors' code saves them, rebuilt from the reference outputs' recipes."""

import json

import numpy as np
import torch

PUBLISHED = ("dgcnn_classifier", "dgcnn_parts", "gcn3d_classifier", "gcn3d_parts")


def authors_state_dict(reference):
    random, tensors = np.random.RandomState(0), {}
    for name, shape in json.loads(str(reference["tensors"])).items():
        if name.endswith("num_batches_tracked"):
            tensors[name] = torch.tensor(0)
            continue
        if name.endswith("running_var"):
            values = random.uniform(0.5, 1.5, shape)
        elif len(shape) == 1:
            values = random.uniform(-1, 1, shape) * (2 if name.endswith("weight") else 0.1)
        else:
            inputs = shape[0] if name.endswith(("weights", "directions")) else shape[1]
            values = random.uniform(-1, 1, shape) * np.sqrt(3 / inputs)
        tensors[name] = torch.from_numpy(values).float()
    aliases = json.loads(str(reference["aliases"]))
    return tensors | {alias: tensors[name] for alias, name in aliases.items()}
