"""Untrained models, for tests that need no skill."""

import torch

from pc_perception.models import benchmark_classes
from pc_perception.models.architectures import ARCHITECTURES, new_card
from pc_perception.models.model_file import Model, save_model


def random_model(architecture, **options):
    torch.manual_seed(0)
    classes = benchmark_classes.BY_TASK[ARCHITECTURES[architecture].task]
    model = Model.untrained(new_card(architecture, classes, options=options))
    for module in model.network.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.weight.data.uniform_(-2, 2)
            module.bias.data.uniform_(-0.1, 0.1)
    model.network.eval()
    return model


def random_model_file(architecture, folder):
    save_model(random_model(architecture), folder / f"{architecture}.safetensors")
    return folder / f"{architecture}.safetensors"


def example_inputs(card, batch, num_points):
    torch.manual_seed(1)
    sizes = 0.3 + torch.rand(batch, 1, len(card.features))
    features = (torch.rand(batch, num_points, len(card.features)) - 0.5) * sizes
    return [features, *([torch.eye(16)[:batch]] if card.categories else [])]
