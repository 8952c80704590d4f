"""The model file and the shipped weights."""
