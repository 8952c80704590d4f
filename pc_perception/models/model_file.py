"""A model on disk: one safetensors file, with its card as JSON in the metadata."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from pc_perception.compute.files import atomically
from pc_perception.models.architectures import build_network
from pc_perception.models.card import Card

FORMAT_VERSION = 1

_CHECKPOINTS = (".t7", ".pt", ".pth", ".pkl")


@dataclass(frozen=True)
class Model:
    card: Card
    network: torch.nn.Module

    @classmethod
    def untrained(cls, card: Card) -> "Model":
        return cls(card, build_network(card))


def read_model(path: Path) -> Model:
    """Return the model in evaluation mode."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            model = Model.untrained(_read_card(file.metadata() or {}))
        model.network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError, TypeError, ValueError, KeyError) as error:
        advice = "; convert a checkpoint with `pc-perception import`" * (
            path.suffix in _CHECKPOINTS
        )
        raise ValueError(f"model {path} is not a usable model file: {error}{advice}") from error
    model.network.eval()
    return model


def save_model(model: Model, path: Path, half: bool = True) -> None:
    """Batch norm's statistics may not fit half precision, so they never get it."""
    parameters = dict(model.network.named_parameters()) if half else {}
    tensors = {
        name: (tensor.half() if name in parameters else tensor).cpu().contiguous()
        for name, tensor in model.network.state_dict().items()
    }
    _write(tensors, model.card, path)


def record_accuracy(path: Path, data: str, figures: dict[str, Any]) -> None:
    """Add to a model file's card, and leave its tensors as they are."""
    card = read_model(path).card
    card = dataclasses.replace(card, accuracy=card.accuracy | {data: figures})
    _write(safetensors.torch.load_file(path), card, path)


def _write(tensors: dict[str, torch.Tensor], card: Card, path: Path) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "card": json.dumps(dataclasses.asdict(card))}
    with atomically(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, metadata))


def _read_card(metadata: dict[str, str]) -> Card:
    if "format_version" not in metadata:
        raise ValueError("it has no pc_perception metadata")
    if metadata["format_version"] != str(FORMAT_VERSION):
        raise ValueError(
            f"its format is version {metadata['format_version']} and this release reads "
            f"{FORMAT_VERSION}; upgrade pc_perception"
        )
    return Card(**json.loads(metadata["card"]))
