"""Sampling, neighbours, normals, up and the floor, on NumPy arrays."""
