"""The ROS 2 nodes. They hold no perception logic."""
