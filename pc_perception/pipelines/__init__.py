"""Whole jobs, from a cloud to its labels."""
