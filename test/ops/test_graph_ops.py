import contextlib

import pytest
import torch

from pc_perception import ops


def operator_and_leaves(name, seed):
    torch.manual_seed(seed)
    batch, sources, points, k, channels = (
        int(torch.randint(1, n, ())) for n in (4, 50, 50, 21, 70)
    )
    supports = 1 + seed % 3 if name.startswith("gcn") else 1
    index = torch.randint(sources, (batch, points, k))
    edges = torch.randn(batch, points, k, 3)
    values = torch.randn(batch, sources, supports * channels, requires_grad=True)
    centre = torch.randn(batch, points, channels, requires_grad=True)
    weights = torch.randn(3, supports * channels, requires_grad=True)
    wide = 16 * (1 + seed % 3)
    parts = [torch.randn(batch, rows, wide, requires_grad=True) for rows in (sources, points)]
    layer = torch.randn(16 * (1 + seed % 2), wide, requires_grad=True)
    gain, bias = (torch.randn(wide, requires_grad=True) for _ in range(2))

    def with_moments(result, moments):
        return torch.cat([result.flatten(), moments.mean, moments.variance])

    return {
        "gcn_surface": (lambda: ops.gcn_surface(edges, weights, channels), [weights]),
        "edge_moments": (lambda: torch.cat(ops.edge_moments(*parts, index)[:2]), parts),
        "edge_mlp": (
            lambda: with_moments(*ops.edge_mlp(*parts, index, layer, True)),
            [*parts, layer],
        ),
        "linear_max": (
            lambda: with_moments(*ops.linear_max(parts[0], layer, True)),
            [parts[0], layer],
        ),
        "norm_pool": (lambda: ops.norm_pool(parts[0], gain, bias, 1e-2)[0], [parts[0], gain, bias]),
        "graph_max_pool": (lambda: ops.graph_max_pool(values, index), [values]),
        "edge_conv": (lambda: ops.edge_conv(values, centre, index), [values, centre]),
        "edge_conv with position": (
            lambda: ops.edge_conv(values, centre, index, (edges, weights)),
            [values, centre, weights],
        ),
        "gcn_conv": (
            lambda: ops.gcn_conv(values, centre, index, edges, weights),
            [values, centre, weights],
        ),
    }[name]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "name",
    [
        "graph_max_pool",
        "edge_conv",
        "edge_conv with position",
        "gcn_conv",
        "gcn_surface",
        "edge_moments",
        "edge_mlp",
        "linear_max",
        "norm_pool",
    ],
)
def test_fused_equals_plain_with_gradients(name, seed):
    operator, leaves = operator_and_leaves(name, seed)
    fused = operator()
    with torch.no_grad():
        assert torch.equal(operator(), fused)
    with ops.plain_torch():
        plain = operator()
    torch.testing.assert_close(fused, plain, rtol=1e-4, atol=1e-4)
    incoming = torch.randn_like(plain)
    gradients = (torch.autograd.grad(result, leaves, incoming) for result in (fused, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("coarse", "tolerance"), [(False, 1e-5), (True, 1e-2)])
def test_the_forms_for_inference_equal_the_plain_ones(seed, coarse, tolerance):
    torch.manual_seed(seed)
    points, k, width = int(torch.randint(1, 900, ())), 1 + 4 * seed, (1024, 24)[seed % 2]
    features, xyz = torch.randn(2, points, 32), torch.randn(2, points, 3)
    weight, bias = torch.randn(width, 32), torch.randn(width)
    index = torch.randint(points, (2, points, k))

    def results():
        with ops.coarse_products():
            layer = ops.linear(features, weight, bias, (0, 0.2, 1)[seed % 3])
        return [
            layer.float(),
            ops.max_and_mean(layer).float(),
            ops.linear_max(features, weight, False)[0],
            ops.edge_mlp(features, -features, index, weight[:16], False)[0],
            ops.edge_directions(ops.edge_offsets(xyz, index), 0.01),
        ]

    with torch.no_grad(), ops.bfloat16_allowed(coarse), ops.FrozenWeights([weight]).in_use():
        fused, again = results(), results()
    assert all(map(torch.equal, fused, again))
    with ops.plain_torch():
        for found, expected in zip(fused, results(), strict=True):
            assert found.shape == expected.shape
            assert (found - expected).norm() <= tolerance * expected.norm()


def test_edge_mlp_over_many_tiles():
    torch.manual_seed(0)
    leaves = [
        torch.randn(shape, requires_grad=True) for shape in ((2, 700, 16), (2, 700, 16), (32, 16))
    ]
    index, results = torch.randint(700, (2, 700, 9)), []
    for form in (contextlib.nullcontext, ops.plain_torch):
        with form():
            largest, moments = ops.edge_mlp(*leaves[:2], index, leaves[2], True)
        total = largest.sin().mean() + moments.variance.mean()
        results.append([largest, *torch.autograd.grad(1000 * total, leaves)])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


def test_norm_pool_reads_and_writes_bfloat16():
    torch.manual_seed(0)
    coarse = torch.randn(3, 50, 32).bfloat16().requires_grad_()
    exact, gain, bias = coarse.detach().float().requires_grad_(), torch.randn(32), torch.randn(32)
    results = [ops.norm_pool(values, gain, bias, 1e-5)[0] for values in (coarse, exact)]
    torch.testing.assert_close(*results)
    sum(result.sin().sum() for result in results).backward()
    torch.testing.assert_close(coarse.grad.float(), exact.grad, rtol=2**-8, atol=1e-6)


def test_the_two_forms_are_different_code():
    operator, _ = operator_and_leaves("graph_max_pool", 0)
    fused = operator()
    with ops.plain_torch():
        assert operator().grad_fn.name() == "AmaxBackward0" != fused.grad_fn.name()


def test_edge_conv_is_the_papers_formula():
    torch.manual_seed(0)
    x, weight = torch.randn(2, 20, 5), torch.randn(10, 8)
    index = ops.knn_features(x, 4)
    centres = x[:, :, None].expand(-1, -1, 4, -1)
    neighbours = torch.stack([cloud[rows.long()] for cloud, rows in zip(x, index, strict=True)])
    paper = (torch.cat([neighbours - centres, centres], 3) @ weight).amax(2)
    split = ops.edge_conv(x @ weight[:5], x @ (weight[5:] - weight[:5]), index)
    torch.testing.assert_close(split, paper)


def test_gcn_conv_by_hand():
    support, centre = torch.tensor([[[2.0], [3.0], [9.0]]]), torch.tensor([[[0.5]]])
    directions = torch.tensor([[[[1.0, 0, 0], [0.6, 0.8, 0], [-1, 0, 0]]]])
    kernel = torch.tensor([[1.0], [0], [0]])
    result = ops.gcn_conv(support, centre, torch.tensor([[[0, 1, 2]]]), directions, kernel)
    assert result.item() == 0.5 + max(1 * 2, 0.6 * 3, 0 * 9)


@pytest.mark.parametrize("bad", [-1, 3])
def test_an_index_out_of_range_is_refused(bad):
    with pytest.raises(IndexError, match="outside 0 to 2"):
        ops.graph_max_pool(torch.zeros(1, 3, 16), torch.tensor([[[0, bad]]]))
