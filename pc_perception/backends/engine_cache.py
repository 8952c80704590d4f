"""Engines and TensorRT's timings, kept between starts.

A file starts with the SHA-256 of its name and content. So one that is cut short, damaged or copied
from another name never reaches TensorRT, which trusts what it loads.
"""

import contextlib
import fcntl
import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pc_perception.backends.deployed import Deployed
from pc_perception.backends.interface import BackendError
from pc_perception.backends.onnx_export import export_onnx
from pc_perception.backends.tensorrt_build import build_engine, tensorrt_version
from pc_perception.compute.files import atomically, cache_folder

_log = logging.getLogger(__name__)
_SEAL_BYTES = 32


def cached_engine(network: Deployed, gpu: str, load: Callable[[bytes], Any]) -> Any:
    """Return `load(engine)`, building the engine unless the cache has one that loads."""
    platform = f"{tensorrt_version()} {gpu}"
    path = _path(f"{platform} {network.fingerprint()}", ".engine")
    if (engine := _loaded(path, load)) is not None:
        return engine
    timings = _path(platform, ".timings")
    with _locked(timings.with_suffix(".lock")):
        if (engine := _loaded(path, load)) is not None:  # Another node built it meanwhile.
            return engine
        _log.info(
            "building a TensorRT engine in %s, %s; on a Jetson this can take many minutes",
            network.precision,
            "since the cached one is stale or damaged" if os.path.exists(path) else "once",
        )
        built = build_engine(export_onnx(network), _read(timings))
        try:
            _write(path, built.engine)
            _write(timings, built.timings)
        except OSError as error:
            _log.warning("the engine may be built again at the next start: %s", error)
    if (engine := load(built.engine)) is None:
        raise BackendError("TensorRT could not load the engine that it built; its log says why")
    return engine


def _path(key: str, suffix: str) -> Path:
    return cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}{suffix}"


def _loaded(path: Path, load: Callable[[bytes], Any]) -> Any:
    """TensorRT answers a stale engine with None; TensorRT-RTX may also raise."""
    with contextlib.suppress(RuntimeError):
        return load(content) if (content := _read(path)) else None
    return None


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path) -> bytes:
    try:
        sealed = path.read_bytes()
    except OSError:
        return b""
    content = sealed[_SEAL_BYTES:]
    return content if sealed[:_SEAL_BYTES] == _seal(path, content) else b""


def _write(path: Path, content: bytes) -> None:
    with atomically(path) as draft:
        draft.write_bytes(_seal(path, content) + content)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """One build at a time on a GPU, as two would spoil each other's timings. A kill unlocks."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # In a read-only folder there is nothing to guard.
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context(path.open("a"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _log.info("waiting for another program that is building an engine")
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield
