import contextlib

import pytest
import torch

from pc_perception import ops


@pytest.mark.parametrize("form", [contextlib.nullcontext, ops.plain_torch])
@pytest.mark.parametrize(
    ("search", "points", "channels", "k"),
    [
        (ops.knn_xyz, 5, 3, 5),
        (ops.knn_xyz, 700, 3, 20),
        (ops.knn_features, 1, 4, 1),
        (ops.knn_features, 33, 9, 7),
        (ops.knn_features, 1030, 64, 40),
    ],
)
def test_both_forms_find_the_nearest_far_from_the_origin(search, points, channels, k, form):
    torch.manual_seed(0)
    features = torch.randn(2, points, channels) + 1000
    with form():
        found = search(features, k).long()
    distances = torch.cdist(features.double(), features.double())
    nearest = distances.topk(k, largest=False).values
    torch.testing.assert_close(distances.gather(2, found), nearest, rtol=0, atol=1e-4)
    assert torch.equal(found[..., 0], torch.arange(points).expand(2, -1))


@pytest.mark.parametrize("search", [ops.knn_xyz, ops.knn_features])
def test_more_neighbours_than_points_is_refused(search):
    with pytest.raises(ValueError, match=r"number of points \(4\), not 5"):
        search(torch.rand(1, 4, 3), 5)


@pytest.mark.parametrize("form", [contextlib.nullcontext, ops.plain_torch])
def test_queries_find_their_nearest_points(form):
    torch.manual_seed(0)
    points, queries = torch.randn(2, 40, 3) + 100, torch.randn(2, 90, 3) + 100
    with form():
        found = ops.knn_xyz(points, 1, queries)
    assert torch.equal(
        found[..., 0].long(), torch.cdist(queries.double(), points.double()).argmin(2)
    )
