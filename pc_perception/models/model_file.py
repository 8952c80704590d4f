"""A model on disk: one safetensors file, with its card as JSON in the metadata."""

import dataclasses
import json
import os
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from pc_perception.compute.files import atomically
from pc_perception.models.card import Card
from pc_perception.networks.scene_unet import SceneUNet

FORMAT_VERSION = 1

_SHIPPED = Path(__file__).parent / "weights"
_ARCHITECTURES = {"scene_unet": SceneUNet}


@dataclass(frozen=True)
class Model:
    card: Card
    network: torch.nn.Module

    @classmethod
    def untrained(cls, card: Card) -> "Model":
        if card.architecture not in _ARCHITECTURES:
            raise ValueError(f"this release has no architecture {card.architecture!r}")
        network = _ARCHITECTURES[card.architecture]
        return cls(card, network(len(card.features), len(card.classes), **card.options))


def shipped_models() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.safetensors"))


def load_model(name_or_path: str | os.PathLike[str]) -> Model:
    """Load a shipped model by its name, or any other by its path, in evaluation mode."""
    shipped = name_or_path in shipped_models()
    path = _SHIPPED / f"{name_or_path}.safetensors" if shipped else Path(name_or_path).expanduser()
    if not path.is_file():
        raise ValueError(
            f"model must be one of {', '.join(shipped_models())}, or the path of a model file, "
            f"not {str(name_or_path)!r}"
        )
    try:
        with safetensors.safe_open(path, "pt") as file:
            model = Model.untrained(_read_card(file.metadata() or {}))
        model.network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError, TypeError, ValueError, KeyError) as error:
        raise ValueError(f"model {path} is not a usable model file: {error}") from error
    model.network.eval()
    return model


def save_model(model: Model, path: Path) -> None:
    """Store weights in half precision, but not batch norm's statistics, which may not fit it."""
    parameters = dict(model.network.named_parameters())
    tensors = {
        name: (tensor.half() if name in parameters else tensor).contiguous()
        for name, tensor in model.network.state_dict().items()
    }
    card = json.dumps(dataclasses.asdict(model.card))
    with atomically(path) as draft:
        metadata = {"format_version": str(FORMAT_VERSION), "card": card}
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
