"""Look transforms up in a bag's own TF topics."""

import bisect
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pc_perception.bags.reader import Bag
from pc_perception.bags.types import TRANSFORMS
from pc_perception.cloud.pointcloud2 import stamp_ns
from pc_perception.compute.arrays import Array
from pc_perception.geometry.transforms import as_matrix, as_numbers
from pc_perception.pipelines.placing import MissingTransformError


class _Link(NamedTuple):
    stamp_ns: int
    parent: str
    numbers: tuple[float, ...]


class BagTransforms:
    """Reads all of them first, since a cloud's transform is often recorded after it."""

    def __init__(self, bag: Bag) -> None:
        self._fixed: dict[str, _Link] = {}
        self._moving: dict[str, list[_Link]] = defaultdict(list)
        for connection, _, data in bag.records(bag.of_type(TRANSFORMS)):
            for own in bag.unpack(connection, data).transforms:
                link = _Link(
                    stamp_ns(own), own.header.frame_id.lstrip("/"), as_numbers(own.transform)
                )
                if connection.topic.endswith("tf_static"):
                    self._fixed[own.child_frame_id.lstrip("/")] = link
                else:
                    self._moving[own.child_frame_id.lstrip("/")].append(link)
        for links in self._moving.values():
            links.sort()

    def __call__(self, target: str, source: str, stamp_ns: int) -> Array:
        problems: list[str] = []
        from_source, from_target = (
            self._ancestors(own, stamp_ns, problems) for own in (source, target)
        )
        for ancestor, transform in from_source.items():
            if ancestor in from_target:
                return np.linalg.solve(from_target[ancestor], transform)
        links = [*self._fixed.values(), *(own[0] for own in self._moving.values())]
        frames = sorted({*self._fixed, *self._moving, *(link.parent for link in links)})
        why = (
            "; ".join(problems)
            or f"the bag does not join them; its frames are: {', '.join(frames) or 'none'}"
        )
        raise MissingTransformError(target, source, stamp_ns, why)

    def _ancestors(self, frame: str, stamp_ns: int, problems: list[str]) -> dict[str, Array]:
        """The transform into the frame itself and into each above it, as far as is known."""
        found = {frame: np.eye(4)}
        while frame in self._fixed or frame in self._moving:
            link = self._fixed.get(frame) or _between(self._moving[frame], stamp_ns)
            if link is None:
                first, last = (self._moving[frame][end].stamp_ns / 1e9 for end in (0, -1))
                problems.append(f"{frame!r} is known from {first:.3f} to {last:.3f} s")
            if link is None or link.parent in found:
                break
            found[link.parent], frame = as_matrix(link.numbers) @ found[frame], link.parent
        return found


def _between(links: list[_Link], stamp_ns: int) -> _Link | None:
    row = bisect.bisect_left(links, stamp_ns, key=lambda link: link.stamp_ns)
    if row < len(links) and links[row].stamp_ns == stamp_ns:
        return links[row]
    if not 0 < row < len(links):
        return None
    before, after = links[row - 1], links[row]
    share = (stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)
    first, last = np.array(before.numbers), np.array(after.numbers)
    start, end = Rotation.from_quat(first[3:]), Rotation.from_quat(last[3:])
    turn = start * Rotation.from_rotvec(share * (start.inv() * end).as_rotvec())
    return _Link(stamp_ns, before.parent, (*(first + share * (last - first))[:3], *turn.as_quat()))
