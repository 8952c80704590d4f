"""Augmented batches for each task, prepared by the functions that inference uses."""
