"""`segmentation_node`: clouds in, labelled clouds out."""

from typing import Any

from sensor_msgs.msg import PointCloud2

import pc_perception as pp
from pc_perception.ros import messages, parameters
from pc_perception.ros.cloud_node import RESULT_QOS, CloudNode, run_node


class SegmentationNode(CloudNode):
    NAME = "segmentation"
    PARAMETERS = parameters.SEGMENTATION

    def __init__(self) -> None:
        super().__init__()
        self._labeled = self.create_publisher(PointCloud2, "~/labeled", RESULT_QOS)
        self._sampled = self.create_publisher(PointCloud2, "~/labeled_sampled", RESULT_QOS)
        self._category = self.given["category"] or None

    def load(self, *settings: Any) -> "pp.Segmenter":
        self._segmenter, self._tracker = pp.Segmenter(*settings), pp.GroundTracker()
        self._segmenter.check_category(self._category)
        self._build_sampled = messages.LabelledClouds(self._segmenter.card.palette)
        self._build_labeled = messages.LabelledClouds(self._segmenter.card.palette)
        return self._segmenter

    def answer(self, message: PointCloud2) -> None:
        if not self._labeled.get_subscription_count() + self._sampled.get_subscription_count():
            return
        height_m = self.given["origin_height_m"]
        cloud, floor_m = pp.Cloud.from_msg(message), -height_m if height_m >= 0 else None
        result = self._segmenter(cloud, self.up, floor_m, self._tracker, self._category)
        for publisher, build, shape, points in (
            (self._sampled, self._build_sampled, (1, len(result.sampled.xyz)), result.sampled),
            (self._labeled, self._build_labeled, cloud.shape, result),
        ):
            if publisher.get_subscription_count():
                publisher.publish(build(message.header, shape, points))


def main() -> int:
    return run_node(SegmentationNode)


if __name__ == "__main__":
    raise SystemExit(main())
