"""The training loop. A run that is killed resumes from its last checkpoint."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pc_perception.compute.files import atomically
from pc_perception.models.model_file import Model, save_model
from pc_perception.training.batches import SceneBatches

_CHECKPOINT_EVERY_S = 60


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int = 8
    learning_rate: float = 0.004
    weight_decay: float = 0.08
    seed: int = 0

    def rate(self, step: int) -> float:
        warm_up = min((step + 1) / (0.02 * self.steps + 1), 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def train(model: Model, batches: SceneBatches, schedule: Schedule, output: Path) -> None:
    """Train `model` in place, keeping its newest weights in the model file `output`."""
    network = model.network.train()
    optimisers = _optimisers(network, schedule.weight_decay)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    checkpoint = output.with_suffix(".resume")
    first_step = _resume(checkpoint, parts, schedule)
    class_weights = torch.from_numpy(batches.class_shares + 0.005).float() ** -0.35

    saved_at, mean_loss = time.monotonic(), 0.0
    steps = range(first_step, schedule.steps)
    progress = tqdm(steps, initial=first_step, total=schedule.steps, mininterval=5, smoothing=0.05)
    for step in progress:
        # Seeded by the step, so that a resumed run is the same run.
        random = np.random.default_rng((schedule.seed, step))
        torch.manual_seed(random.integers(2**31))
        batch = batches.draw(
            random, schedule.batch_size, _num_points(model, random, step / schedule.steps)
        )
        with _bfloat16_products():
            loss = _loss(network(*batch.inputs), batch.targets, class_weights)
            loss.backward()
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate(step)
            optimiser.step()
            optimiser.zero_grad()

        mean_loss += (loss.item() - mean_loss) / min(step - first_step + 1, 200)
        progress.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
        if time.monotonic() - saved_at > _CHECKPOINT_EVERY_S or step + 1 == schedule.steps:
            states = [part.state_dict() for part in parts]
            with atomically(checkpoint) as draft:
                torch.save(
                    {"schedule": asdict(schedule), "step": step + 1, "states": states}, draft
                )
            save_model(model, output)
            saved_at = time.monotonic()
    network.eval()


def _optimisers(network: torch.nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    hidden = [
        weight for weight in network.parameters() if weight.ndim == 2 and min(weight.shape) > 16
    ]
    others = [weight for weight in network.parameters() if all(weight is not h for h in hidden)]
    # In runs of 800 steps, Muon on the hidden layers beat AdamW by 3 points of validation mIoU.
    return [
        torch.optim.Muon(hidden, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    ]


def _resume(
    checkpoint: Path, parts: list[torch.nn.Module | torch.optim.Optimizer], schedule: Schedule
) -> int:
    if not checkpoint.exists():
        return 0
    saved = torch.load(checkpoint, weights_only=True)
    if saved["schedule"] != asdict(schedule):
        raise ValueError(
            f"{checkpoint} belongs to a run with {saved['schedule']}; "
            "repeat those settings, or choose another output"
        )
    for part, state in zip(parts, saved["states"], strict=True):
        part.load_state_dict(state)
    return int(saved["step"])


def _num_points(model: Model, random: np.random.Generator, progress: float) -> int:
    """Most early steps use fewer points, which is cheaper and teaches other densities."""
    shares = (0.5, 0.75, 1, 1.5)
    odds = (0.55, 0.25, 0.18, 0.02) if progress < 0.7 else (0.1, 0.1, 0.75, 0.05)
    return int(model.card.num_points * random.choice(shares, p=odds))


@contextlib.contextmanager
def _bfloat16_products() -> Iterator[None]:
    """Tensors stay float32; oneDNN multiplies in bfloat16 where the processor has it."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def _loss(logits: torch.Tensor, targets: torch.Tensor, class_weights: torch.Tensor) -> torch.Tensor:
    """Class-weighted cross entropy, plus a soft IoU over the classes that the batch shows."""
    log_scores, targets = logits.flatten(0, 1).log_softmax(1), targets.flatten(0, 1)
    mass, shown = targets.sum(1, keepdim=True), targets.sum(0)
    smoothed = targets * (0.95 * class_weights) + mass * (0.05 * class_weights.min() / len(shown))
    entropy = -(smoothed * log_scores).sum() / smoothed.sum().clamp(min=1e-6)
    scores = log_scores.exp()
    overlap = (scores * targets).sum(0)
    iou = overlap / ((scores * mass).sum(0) + shown - overlap + 1e-3)
    present = shown > 20
    return entropy + ((1 - iou) * present).sum() / present.sum().clamp(min=1)
