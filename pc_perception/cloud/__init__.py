"""Point clouds, the PointCloud2 codec, files and pictures."""
