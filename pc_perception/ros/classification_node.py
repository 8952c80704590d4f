"""`classification_node`: clouds of one object in, its class out."""

from typing import Any

from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Classification

import pc_perception as pp
from pc_perception.ros import messages, parameters
from pc_perception.ros.cloud_node import RESULT_QOS, CloudNode, run_node


class ClassificationNode(CloudNode):
    NAME = "classification"
    PARAMETERS = parameters.CLASSIFICATION

    def __init__(self) -> None:
        super().__init__()
        self._publisher = self.create_publisher(Classification, "~/classification", RESULT_QOS)

    def load(self, *settings: Any) -> "pp.Classifier":
        self._classifier = pp.Classifier(*settings)
        return self._classifier

    def answer(self, message: PointCloud2) -> None:
        if self._publisher.get_subscription_count():
            scores = self._classifier(pp.Cloud.from_msg(message), self.up).scores
            results = messages.hypotheses(self._classifier.classes, scores)
            self._publisher.publish(Classification(header=message.header, results=results))


def main() -> int:
    return run_node(ClassificationNode)


if __name__ == "__main__":
    raise SystemExit(main())
