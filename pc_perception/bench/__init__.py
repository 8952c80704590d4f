"""What `pc-perception bench` measures, on whatever device is present."""
