"""Subscribe to a cloud topic, whatever QoS its publishers use."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import PointCloud2

_USUAL = (ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)


def _kind(offer: QoSProfile) -> tuple[Any, Any]:
    """A middleware may report a policy as unknown, which no subscription can ask for."""
    best_effort = offer.reliability == ReliabilityPolicy.BEST_EFFORT
    latched = offer.durability == DurabilityPolicy.TRANSIENT_LOCAL
    reliability = offer.reliability if best_effort else _USUAL[0]
    return reliability, offer.durability if latched else _USUAL[1]


class CloudInput:
    """Keeps one subscription for each kind of publisher that the topic has.

    No single QoS serves: a reliable subscription hears nothing from a best-effort publisher, and a
    best-effort one loses most large clouds that a reliable publisher would have sent again.
    """

    def __init__(self, node: Node, topic: str, callback: Callable[[PointCloud2], None]) -> None:
        self._node, self._given_topic, self._callback = node, topic, callback
        self.topic: str = node.resolve_topic_name(topic)
        self._subscriptions: dict[tuple[Any, Any], Any] = {}
        self._last_header = None
        self.match_publishers()

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])

    def match_publishers(self) -> bool:
        """Return whether there are any."""
        offers = (info.qos_profile for info in self._node.get_publishers_info_by_topic(self.topic))
        offered = set(map(_kind, offers))
        kinds = offered or set(self._subscriptions) or {_USUAL}
        for kind in set(self._subscriptions) - kinds:
            self._node.destroy_subscription(self._subscriptions.pop(kind))
        for kind in kinds - set(self._subscriptions):
            self._subscriptions[kind] = self._node.create_subscription(
                PointCloud2,
                self._given_topic,
                self._receive,
                QoSProfile(depth=1, reliability=kind[0], durability=kind[1]),
                # The default warns of an incompatible publisher, which the next check deals with.
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )
        return bool(offered)

    def _receive(self, message: PointCloud2) -> None:
        stamped = message.header.stamp.sec or message.header.stamp.nanosec
        heard_twice = (
            len(self._subscriptions) > 1 and stamped and message.header == self._last_header
        )
        self._last_header = message.header
        if not heard_twice:
            self._callback(message)
