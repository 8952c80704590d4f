"""Data sets, the sensor simulator, augmentation, the training loop and metrics."""
