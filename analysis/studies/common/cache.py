"""Keep a study's finished steps, so that it can be resumed or extended."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .... import __version__
from ....detector.files import atomic_write

Step = dict[str, Any]
"""The result of one step. Each value is an array, or something that JSON can hold."""

_METHODS = 1
"""Part of every key. Raise it after a change that makes any step give another result."""
_PLAIN = "json"


@dataclass(frozen=True)
class Cache:
    """A folder of files, each named after a hash of everything that it depends on."""

    folder: Path

    def path(self, name: str, key: object, suffix: str) -> Path:
        """`key` is made of JSON's types, dataclasses, arrays, and objects with a `digest`."""
        return self.folder / f"{name}-{digest_of([__version__, _METHODS, key])[:32]}{suffix}"

    def file(self, name: str, key: object, suffix: str, make: Callable[[], bytes]) -> Path:
        path = self.path(name, key, suffix)
        if not path.exists():
            content = make()
            with atomic_write(path) as file:
                file.write(content)
        return path

    def step(self, name: str, key: object, make: Callable[[], Mapping[str, Any]]) -> Step:
        """Read the step, or make and store it if its file is missing or damaged."""
        path = self.path(name, key, ".npz")
        with suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return _read(path)
        made = make()
        arrays: Step = {k: v for k, v in made.items() if isinstance(v, np.ndarray)}
        plain = json.dumps({k: v for k, v in made.items() if k not in arrays})
        arrays[_PLAIN] = np.frombuffer(plain.encode(), np.uint8)
        with atomic_write(path) as file:
            np.savez(file, **arrays)
        return _read(path)


def digest_of(key: object) -> str:
    return hashlib.sha256(json.dumps(key, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        content = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
        return [value.dtype.name, value.shape, content]
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "digest"):
        return value.digest
    assert is_dataclass(value)
    assert not isinstance(value, type)
    return asdict(value)


def _read(path: Path) -> Step:
    with path.open("rb") as file, np.load(file) as archive:
        arrays = dict(archive)
    plain: Step = json.loads(arrays.pop(_PLAIN).tobytes())
    return plain | arrays
