"""The training loop. A step depends on its number alone, so a resumed run is the same run."""

import math
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from pc_perception.models.model_file import Model
from pc_perception.networks.layers import set_k
from pc_perception.ops import quick_products
from pc_perception.training.batches.batch import Batch, Batches
from pc_perception.training.checkpoint import Checkpoint
from pc_perception.training.losses import loss
from pc_perception.training.muon import Muon
from pc_perception.training.team import Team

_CHECKPOINT_EVERY_S = 10
_MOST_LOADERS = 12


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    seed: int = 0

    def rate(self, step: int) -> float:
        warm_up = min((step + 1) / (0.02 * self.steps + 1), 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def train(model: Model, batches: Batches, schedule: Schedule, output: Path, team: Team) -> None:
    """Keep the newest weights in the model file `output`."""
    network = model.network.to(team.device).train()
    optimisers = new_optimisers(network, schedule.weight_decay)
    checkpoint = Checkpoint(model, optimisers, output)
    first_step = checkpoint.restore(team)
    shared = team.synchronised(network)
    class_shares = torch.from_numpy(batches.class_shares).float().to(team.device)

    steps = range(first_step, schedule.steps)
    draws = _Draws(batches, schedule, model.card.num_points, team)
    loader = DataLoader(draws, batch_size=None, sampler=steps, num_workers=_loaders(team))
    progress = tqdm(
        total=schedule.steps,
        initial=first_step,
        mininterval=2,
        smoothing=0.05,
        disable=team.rank > 0,
    )
    saved_at, mean_loss = time.monotonic(), 0.0
    with progress:
        for step, (seed, batch) in zip(steps, loader, strict=True):
            torch.manual_seed(seed)
            set_k(network, batch.k)
            value = take_step(shared, optimisers, batch, class_shares, schedule.rate(step))
            if not math.isfinite(value):
                raise RuntimeError(f"the loss is {value} at step {step}; lower the learning rate")
            mean_loss += (value - mean_loss) / min(step - first_step + 1, 200)
            progress.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
            progress.update()
            due = time.monotonic() - saved_at > _CHECKPOINT_EVERY_S or step == steps[-1]
            if due and not team.rank:
                checkpoint.save(step + 1)
                saved_at = time.monotonic()


def new_optimisers(network: torch.nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    hidden = [
        weight for weight in network.parameters() if weight.ndim == 2 and min(weight.shape) > 16
    ]
    others = [weight for weight in network.parameters() if all(weight is not h for h in hidden)]
    # In runs of 800 steps, Muon on the hidden layers beat AdamW by 3 points of validation mIoU.
    return [Muon(hidden, weight_decay), torch.optim.AdamW(others, weight_decay=0, foreach=True)]


def take_step(
    network: torch.nn.Module,
    optimisers: list[torch.optim.Optimizer],
    batch: Batch,
    class_shares: torch.Tensor,
    learning_rate: float,
) -> float:
    """Return the loss."""
    *inputs, targets = (part.to(class_shares.device) for part in (*batch.inputs, batch.targets))
    with quick_products():
        value = loss(network(*inputs).float(), targets, class_shares)
        value.backward()
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate
            optimiser.step()
            optimiser.zero_grad()
    return value.item()


def _loaders(team: Team) -> int:
    """Processes that prepare batches. On a CPU the cores are busy enough."""
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    spare = len(os.sched_getaffinity(0)) // neighbours - 1
    return 0 if team.device == "cpu" else min(max(spare, 0), _MOST_LOADERS)


@dataclass(frozen=True)
class _Draws(Dataset[tuple[int, Batch]]):
    """Each step's seed for torch, and this process's share of its batch."""

    batches: Batches
    schedule: Schedule
    num_points: int
    team: Team

    def __getitem__(self, step: int) -> tuple[int, Batch]:
        random = np.random.default_rng((self.schedule.seed, step))
        seed = int(random.integers(2**31)) + self.team.rank
        # Most early steps use fewer points, which is cheaper and teaches other densities.
        early = step / self.schedule.steps < 0.7
        odds = (0.55, 0.25, 0.18, 0.02) if early else (0.1, 0.1, 0.75, 0.05)
        num_points = int(self.num_points * random.choice((0.5, 0.75, 1, 1.5), p=odds))
        if self.team.rank:
            random = np.random.default_rng((self.schedule.seed, step, self.team.rank))
        size = max(math.ceil(self.schedule.batch_size / self.team.size), 2)  # For batch norm.
        return seed, self.batches.draw(random, size, num_points)
