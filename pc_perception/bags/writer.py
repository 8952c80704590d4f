"""Write a copy of a bag, with more topics."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rosbags import interfaces, rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pc_perception.bags.reader import Bag
from pc_perception.bags.types import full_name, types_of
from pc_perception.compute.files import atomically

_NEVER = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    1,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    interfaces.QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


class BagCopy:
    def __init__(self, writer: Any, source: Bag) -> None:
        self._writer, self._source, self._types = writer, source, types_of(source.is_ros1)
        self._added: dict[str, Connection] = {}
        # A bag that was recorded into several files lists a topic once for each.
        self._copies: dict[tuple[str, str], Connection] = {}
        for own in source.connections:
            if (own.topic, own.msgtype) not in self._copies:
                self._copies[own.topic, own.msgtype] = self._copied(own)

    def _copied(self, own: Any) -> Connection:
        named, definition = (own.topic, own.msgtype), own.msgdef.data
        if self._source.is_ros1:
            return self._writer.add_connection(
                *named, msgdef=definition, md5sum=own.digest, **own.ext._asdict()
            )
        if definition and own.digest:
            described = {"msgdef": definition, "rihs01": own.digest}
        elif own.msgtype in self._types.store.types:  # Humble's bags hold no definitions.
            described = {"typestore": self._types.store}
        else:
            store = get_typestore(Stores.EMPTY)
            store.register(get_types_from_msg(definition, own.msgtype))
            described = {"typestore": store}
        return self._writer.add_connection(*named, **described, **own.ext._asdict())

    def add_topics(self, kinds: Mapping[str, str], latched: bool = False) -> None:
        if taken := kinds.keys() & {topic for topic, _ in self._copies}:
            raise ValueError(f"{self._source.path} already has {min(taken)}")
        offer = {"offered_qos_profiles": [_LATCHED] * latched}
        for topic, kind in kinds.items():
            self._added[topic] = self._writer.add_connection(
                topic,
                full_name(kind),
                typestore=self._types.store,
                **({"latching": int(latched)} if self._source.is_ros1 else offer),
            )

    def copy(self, connection: Connection, time_ns: int, data: bytes) -> None:
        self._writer.write(self._copies[connection.topic, connection.msgtype], time_ns, data)

    def write(self, topic: str, time_ns: int, message: Any) -> None:
        connection = self._added[topic]
        self._writer.write(connection, time_ns, self._types.pack(message, connection.msgtype))


@contextlib.contextmanager
def copying(source: Bag, path: Path) -> Iterator[BagCopy]:
    """The copy is for the same ROS as the source, so that every message stays as it is."""
    suffix = path.suffix.lower()
    if source.is_ros1 != (suffix == ".bag"):
        endings = "in .bag" if source.is_ros1 else "in .mcap or .db3, or be a folder's name"
        raise ValueError(
            f"{source.path} is for ROS {2 - source.is_ros1}, so {path} must end {endings}"
        )
    if path.is_dir():
        raise ValueError(f"the folder {path} exists; choose another name")
    with atomically(path) as draft:
        folder = draft.with_name(f"{draft.stem}_whole") if suffix else draft
        storage = rosbag2.StoragePlugin["SQLITE3" if suffix == ".db3" else "MCAP"]
        with (
            rosbag1.Writer(draft)
            if source.is_ros1
            else rosbag2.Writer(folder, version=8, storage_plugin=storage)
        ) as writer:
            yield BagCopy(writer, source)
        if suffix and not source.is_ros1:
            next(folder.glob(f"*{suffix}")).rename(draft)
