import numpy as np
import pytest
from scipy.spatial import cKDTree

from pc_perception.geometry.neighbours import nearest_neighbours


@pytest.mark.parametrize("seed", range(30))
def test_distances_equal_a_k_d_trees(seed):
    random = np.random.default_rng(seed)
    count, k = int(2 ** random.uniform(5, 12)), int(random.integers(1, 32))
    points = random.normal(size=(count, 3)) ** random.choice((1, 5)) * random.choice((0, 1, 1), 3)
    points = points.round(random.choice((1, 6))).astype(np.float32)  # Rounding makes ties.
    queries = random.normal(0, 3, (37, 3)).astype(np.float32) if seed % 2 else None
    found = nearest_neighbours(points, k, queries)
    queries = points if queries is None else queries
    expected = cKDTree(points).query(queries, range(1, k + 1))[0]
    distances = np.linalg.norm(points[found] - queries[:, None], axis=2)
    np.testing.assert_allclose(distances, expected, rtol=1e-5, atol=1e-6)
    assert all(len(set(row)) == k for row in found.tolist())


def test_with_too_few_points_the_farthest_repeats():
    points = np.array([[0, 0, 0], [1, 0, 0], [3, 0, 0]], np.float32)
    assert nearest_neighbours(points, 4).tolist() == [[0, 1, 2, 2], [1, 0, 2, 2], [2, 1, 0, 0]]
