"""What training makes small."""

from torch import Tensor, nn


def loss(logits: Tensor, targets: Tensor, class_shares: Tensor) -> Tensor:
    if logits.ndim == 2:
        return nn.functional.cross_entropy(logits, targets, label_smoothing=0.2)
    return _segmentation_loss(logits, targets, (class_shares + 0.005) ** -0.35)


def _segmentation_loss(logits: Tensor, targets: Tensor, class_weights: Tensor) -> Tensor:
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
