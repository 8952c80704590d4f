"""PCD and PLY files."""

import os
import struct
from pathlib import Path

import numpy as np

from pc_perception.cloud.cloud import Cloud
from pc_perception.cloud.fields import coordinates_and_colours, labelled_records
from pc_perception.compute.arrays import Array
from pc_perception.compute.files import atomically

CLOUD_SUFFIXES = (".pcd", ".ply")

# What the readers raise on a damaged file.
_DAMAGE = (ValueError, KeyError, IndexError, TypeError, RuntimeError, struct.error)


def read(path: str | os.PathLike[str]) -> Cloud:
    """Read a PCD or PLY file, text or binary. An organised PCD keeps its shape."""
    return _read(Path(path))[0]


def read_labelled(path: Path) -> tuple[Cloud, Array]:
    """Also return each point's `label`, as the file holds it."""
    cloud, records = _read(path)
    names = records.dtype.names or ()
    for name in names:
        if name.lower().removeprefix("scalar_") == "label":  # CloudCompare adds that prefix.
            return cloud, records[name].ravel().astype(np.float64)
    raise ValueError(f"{path} has no field label; its fields are: {', '.join(names)}")


def _read(path: Path) -> tuple[Cloud, Array]:
    if path.suffix.lower() not in CLOUD_SUFFIXES:
        raise ValueError(f"{path} must be a {' or '.join(CLOUD_SUFFIXES)} file")
    try:
        records = _read_pcd(path) if path.suffix.lower() == ".pcd" else _read_ply(path)
        return Cloud(*coordinates_and_colours(records)), records
    except _DAMAGE as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _read_pcd(path: Path) -> Array:
    import pypcd4

    with path.open("rb") as file:
        lines = []
        for line in file:
            lines.append(line.decode("utf-8-sig", "replace").strip())
            if lines[-1].startswith("DATA"):
                break
        else:
            raise ValueError("it has no PCD header")
        header = pypcd4.MetaData.parse_header(lines)
        if header.data == pypcd4.Encoding.ASCII and header.points:
            records = _parse_text(file, header.build_dtype())
        else:
            file.seek(0)
            records = pypcd4.PointCloud.from_fileobj(file).pc_data
    if len(records) != header.points:
        raise ValueError(f"it has {len(records)} points, but its header says {header.points}")
    organised = header.width * header.height == header.points
    return records.reshape(header.height if organised else 1, -1 if header.points else 0)


def _parse_text(file: object, dtype: np.dtype[np.void]) -> Array:
    """pypcd4 rejects tabs and trailing spaces, and misreads PCL's colours."""
    names = dtype.names or ()
    packed = [name for name in names if name in ("rgb", "rgba") and dtype[name].kind == "f"]
    wide = [(name, np.float64 if name in packed else dtype[name]) for name in names]
    records = np.loadtxt(file, wide, ndmin=1)  # type: ignore[call-overload]
    for name in packed:
        # PCL writes the colour's bits as an integer, even under TYPE F; others write the float.
        values = records[name]
        as_integers = ((values == np.floor(values)) & (values >= 0) & (values < 2**32)).all()
        records[name] = values if as_integers else values.astype(np.float32).view(np.uint32)
    return records.astype([(name, np.uint32 if name in packed else dtype[name]) for name in names])


def _read_ply(path: Path) -> Array:
    from trimesh.exchange.ply import load_ply

    with path.open("rb") as file:
        vertex = load_ply(file, fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"][
            "vertex"
        ]
    if not vertex["length"]:
        return np.empty((1, 0), [(axis, np.float32) for axis in "xyz"])
    data = vertex["data"]
    if isinstance(data, dict):  # A text file comes as columns.
        kinds = [(name, column.dtype) for name, column in data.items()]
        data = np.rec.fromarrays([np.ravel(column) for column in data.values()], kinds)
    if len(data) != vertex["length"]:
        raise ValueError(f"it has {len(data)} points, but its header says {vertex['length']}")
    return np.asarray(data).reshape(1, -1)


def write_labelled(
    path: Path, cloud: Cloud, labels: Array, confidence: Array, palette: Array
) -> None:
    """Write every point with its class colour, `label` and `confidence`, as PCD or PLY."""
    records = labelled_records(cloud.xyz, labels, confidence, palette)
    with atomically(path) as draft:
        if path.suffix.lower() == ".pcd":
            _write_pcd(draft, cloud, records)
        else:
            _write_ply(draft, cloud, records)


def _write_pcd(path: Path, cloud: Cloud, records: Array) -> None:
    import pypcd4

    columns = [*cloud.xyz.T, records["rgb"], records["label"], records["confidence"]]
    kinds = [column.dtype for column in columns]
    pcd = pypcd4.PointCloud.from_points(columns, records.dtype.names, kinds)
    pcd.metadata.height, pcd.metadata.width = cloud.shape
    pcd.save(path, encoding=pypcd4.Encoding.BINARY)


def _write_ply(path: Path, cloud: Cloud, records: Array) -> None:
    import trimesh

    if (
        np.abs(cloud.xyz - np.stack([records[axis] for axis in "xyz"], 1))[cloud.valid].max(
            initial=0
        )
        > 1e-3
    ):
        raise ValueError("these coordinates need more digits than PLY output keeps; write a .pcd")
    blue, green, red, _ = records["rgb"].copy().view(np.uint8).reshape(-1, 4).T
    fields = {"red": red, "green": green, "blue": blue}
    fields |= {"label": records["label"].astype(np.uint8), "confidence": records["confidence"]}
    points = trimesh.Trimesh(cloud.xyz, process=False, vertex_attributes=fields)
    path.write_bytes(trimesh.exchange.ply.export_ply(points))
