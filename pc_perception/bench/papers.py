"""The peer: the five networks computed as their papers write them, on our networks' weights.

Every edge gets its own feature vector, a global vector is copied to every point, and neighbours
come from a full distance matrix.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _nearest(queries: Tensor, points: Tensor, k: int) -> Tensor:
    squares = queries.square().sum(2, keepdim=True) + points.square().sum(2).unsqueeze(1)
    return (squares - 2 * queries @ points.transpose(1, 2)).topk(k, largest=False).indices


def _look_up(values: Tensor, index: Tensor) -> Tensor:
    return values[torch.arange(len(values), device=values.device).view(-1, 1, 1), index]


def _layer(dense: Any, x: Tensor) -> Tensor:
    """A 1x1 convolution on (batch, channels, ...), batch norm and LeakyReLU."""
    weight, norm = dense.linear.weight, dense.norm
    product = (functional.linear, functional.conv1d, functional.conv2d)[x.ndim - 2]
    x = product(x, weight.view(*weight.shape, *[1] * (x.ndim - 2)))
    statistics = norm.running_mean, norm.running_var
    x = functional.batch_norm(x, *statistics, norm.weight, norm.bias, norm.training)
    return functional.leaky_relu(x, 0.2)


def _edge_conv(block: Any, x: Tensor, place: Tensor, k: int) -> Tensor:
    rows, place = x.transpose(1, 2).contiguous(), place.transpose(1, 2)
    centres = rows.unsqueeze(2).expand(-1, -1, k, -1)
    edges = torch.cat([_look_up(rows, _nearest(place, place, k)) - centres, centres], 3)
    x = _layer(block.first, edges.permute(0, 3, 1, 2).contiguous())
    return (_layer(block.second, x) if block.second else x).max(3).values


def _edge_convs(network: Any, x: Tensor) -> Tensor:
    outputs: list[Tensor] = []
    for block in network.blocks:
        x = _edge_conv(block, x, x if outputs else x[:, -3:], network.k)
        outputs.append(x)
    return torch.cat(outputs, 1)


def _joined(shared: Tensor, local: Tensor) -> Tensor:
    return torch.cat([shared.unsqueeze(2).expand(-1, -1, local.shape[2]), local], 1)


def dgcnn_classifier(network: Any, xyz: Tensor) -> Tensor:
    x = _layer(network.embedding, _edge_convs(network, xyz.transpose(1, 2)))
    x = torch.cat([x.max(2).values, x.mean(2)], 1)
    for dense in network.hidden:
        x = functional.dropout(_layer(dense, x), 0.5, network.training)
    return network.head(x)


def dgcnn_parts(network: Any, xyz: Tensor, category: Tensor) -> Tensor:
    transform, x = network.transform, xyz.transpose(1, 2)
    x = _layer(transform.embedding, _edge_conv(transform.block, x, x, network.k)).max(2).values
    for dense in transform.hidden:
        x = _layer(dense, x)
    local = _edge_convs(network, (xyz @ transform.matrix(x).view(-1, 3, 3)).transpose(1, 2))
    shared = [_layer(network.embedding, local).max(2).values, _layer(network.category, category)]
    x = _layer(network.join, _joined(torch.cat(shared, 1), local))
    for dense in network.hidden:
        x = _layer(dense, functional.dropout(x, 0.5, network.training))
    return network.head(x.transpose(1, 2))


def dgcnn_rooms(network: Any, features: Tensor) -> Tensor:
    local = _edge_convs(network, features.transpose(1, 2))
    x = _layer(network.join, _joined(_layer(network.embedding, local).max(2).values, local))
    x = functional.dropout(_layer(network.hidden, x), 0.5, network.training)
    return network.head(x.transpose(1, 2))


def _cosines(xyz: Tensor, index: Tensor, kernel: Tensor) -> Tensor:
    directions = functional.normalize(_look_up(xyz, index) - xyz.unsqueeze(2), dim=3)
    return (directions @ functional.normalize(kernel, dim=0)).relu_()


def _gcn3d_encoder(network: Any, xyz: Tensor) -> list[Tensor]:
    """With one support."""
    index = _nearest(xyz, xyz, network.k + 1)[..., 1:]
    outputs = [_cosines(xyz, index, network.encoder.surface).max(2).values]
    for number, layer in enumerate(network.encoder.convolutions, 1):
        x = outputs[-1]
        if number % 2 == 0:
            x = _look_up(x, _nearest(xyz, xyz, 5)[..., 1:]).max(2).values
            x, xyz = (values[:, : xyz.shape[1] // 4] for values in (x, xyz))
            index = _nearest(xyz, xyz, min(network.k + 1, int(xyz.shape[1])))[..., 1:]
        messages = _cosines(xyz, index, layer.kernel) * _look_up(layer.support(x), index)
        x = layer.centre(x) + messages.max(2).values
        outputs.append(x.relu_() if number < 4 else x)
    return outputs


def gcn3d_classifier(network: Any, xyz: Tensor) -> Tensor:
    return network.head(network.hidden(_gcn3d_encoder(network, xyz)[-1].max(1).values))


def gcn3d_parts(network: Any, xyz: Tensor, category: Tensor) -> Tensor:
    outputs = _gcn3d_encoder(network, xyz)
    shared = torch.cat([outputs[4].max(1).values, category], 1)
    nearest = {int(x.shape[1]): _nearest(xyz, xyz[:, : x.shape[1]], 1) for x in outputs[3:]}
    outputs[2:] = (_look_up(x, nearest[int(x.shape[1])]).squeeze(2) for x in outputs[2:])
    x = torch.cat([*outputs, shared.unsqueeze(1).expand(-1, xyz.shape[1], -1)], 2)
    return network.head(network.hidden(network.join(x).relu_()).relu_())


NETWORKS: dict[str, Callable[..., Tensor]] = {
    form.__name__: form
    for form in (dgcnn_classifier, dgcnn_parts, dgcnn_rooms, gcn3d_classifier, gcn3d_parts)
}
