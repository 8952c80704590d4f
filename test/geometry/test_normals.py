import numpy as np

from pc_perception.geometry.surface import Surface


def test_normals_equal_the_least_eigenvector():
    random = np.random.default_rng(0)
    xyz = random.normal(size=(2000, 3))
    xyz = (xyz / np.linalg.norm(xyz, axis=1, keepdims=True) + xyz * 0.003).astype(np.float32)
    surface = Surface.of(xyz, 16)
    spreads, axes = np.linalg.eigh([np.cov(xyz[row].T) for row in surface.neighbours])
    assert np.abs(np.sum(axes[:, :, 0] * surface.normals, axis=1)).min() > 0.9999
    np.testing.assert_allclose(surface.roughness**2, spreads[:, 0] / spreads.sum(1), atol=1e-5)


def test_a_single_point_has_no_normal():
    assert Surface.of(np.ones((1, 3), np.float32), 16).normals.tolist() == [[0, 0, 0]]
