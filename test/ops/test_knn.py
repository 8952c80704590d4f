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
        (ops.knn_features, 200, 8, 90),
        (ops.knn_features, 2500, 8, 5),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_both_forms_find_the_nearest_far_from_the_origin(search, points, channels, k, form, mode):
    torch.manual_seed(0)
    features = torch.randn(2, points, channels) + 1000
    with form(), mode():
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


@pytest.mark.parametrize("seed", range(8))
def test_ties_and_nan_still_give_rows_of_the_cloud(seed):
    torch.manual_seed(seed)
    points = int(torch.randint(20, 400, ()))
    features = torch.randint(2, (1, points, 1 + seed)).float()
    found = ops.knn_features(features, 20).long()
    distances = torch.cdist(features.double(), features.double())
    torch.testing.assert_close(distances.gather(2, found), distances.topk(20, largest=False).values)
    assert all(len(set(row)) == 20 for row in found[0].tolist())
    features[0, seed] = torch.nan
    assert set(ops.knn_features(features, 20).unique().tolist()) <= set(range(points))


def test_bfloat16_keeps_the_distances_of_near_points_in_a_wide_cloud():
    torch.manual_seed(0)
    along = torch.rand(1, 1000, 1) * 6
    features = (along * torch.rand(64) + torch.rand(64) * 6).sin() + 50
    with torch.no_grad(), ops.bfloat16_allowed():
        found = ops.knn_features(features, 20).long()
    distances = torch.cdist(features.double(), features.double())
    nearest = distances.topk(20, largest=False).values
    torch.testing.assert_close(distances.gather(2, found), nearest, rtol=0.01, atol=0.02)
