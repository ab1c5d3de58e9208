"""Give the pictures or sounds in a column of Arrow shards as files."""

import io
import shutil
import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from .....detector.errors import InputError, UnreadableError
from .....detector.preprocessing.columns import places_of, plain_name
from .....detector.preprocessing.sound import is_sound
from ....modalities import Modality, Pictures, Sound
from ..file_kinds import is_media, open_file, require_file_size
from ..sources import ReadRequest
from ..stored_array import MAX_UNPACKED_BYTES, UnpackedFile
from .formats import MAX_GROUP_BYTES, ArrowShard

_USUAL_NAMES = ("image", "img", "audio", "path", "filename", "filepath")
_ROWS_TO_SNIFF = 16

_Entry = tuple[int, int] | str | UnreadableError
"""Where a row's bytes lie in the temporary file, or its path, or why it has neither."""


def row_name(shard: ArrowShard, row: int) -> str:
    return f"{shard.name}#{row}" if shard.name else str(row)


def media_column(shard: ArrowShard, request: ReadRequest, where: str) -> str | None:
    """The column with files in it, or else with their paths. None if the shard is a table."""
    names = shard.schema.names
    held = [field.name for field in shard.schema if _holds_files(field.type)]
    if request.takes_table or not any(shard.sizes):
        return None
    texts = [
        field.name
        for field in shard.schema
        if pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
    ]
    first = next(batch for batch in shard.all_batches(texts) if batch.num_rows) if texts else {}
    paths = [name for name in texts if is_media(first[name][0].as_py() or "")]
    if len(request.columns) == 1 and held + paths:
        return str(names[places_of(request.columns, names, where)[0]])
    found = held or paths
    usual = [name for name in found if plain_name(name) in _USUAL_NAMES]
    if len(usual or found) > 1:
        raise InputError(
            f"{where} has files in the columns {' and '.join(usual or found)}; "
            "name the one that the model takes with --columns"
        )
    return next(iter(usual or found), None)


class MediaColumn:
    """Opens a row's file by the row's name.

    One row cannot be read without the rest of its group, so each group that is read is kept in a
    temporary file. When that is full it starts again.
    """

    def __init__(self, shards: Sequence[ArrowShard], column: str, root: Path, where: str) -> None:
        self._shards, self._column, self._root = {s.name: s for s in shards}, column, root
        self._starts = {shard.name: [0, *accumulate(shard.sizes)] for shard in shards}
        self._where, self._file = where, UnpackedFile(None, where)
        self._groups: dict[tuple[str, int], list[_Entry]] = {}
        free = shutil.disk_usage(tempfile.gettempdir()).free
        self._room = min(MAX_UNPACKED_BYTES - MAX_GROUP_BYTES, free // 4)

    def open(self, name: str) -> IO[bytes]:
        shard, _, row = name.rpartition("#")
        group = bisect_right(self._starts[shard], int(row)) - 1
        if (shard, group) not in self._groups:
            self._unpack(shard, group)
        entry = self._groups[shard, group][int(row) - self._starts[shard][group]]
        if isinstance(entry, UnreadableError):
            raise UnreadableError(str(entry))
        if isinstance(entry, str):
            return open_file((self._root / shard).parent / entry if shard else self._root / entry)
        return io.BytesIO(self._file.read(*entry))

    def modality(self, names: Sequence[str]) -> type[Modality]:
        sounds = 0
        for name in names[:_ROWS_TO_SNIFF]:
            try:
                with self.open(name) as file:
                    sounds += 1 if is_sound(file) else -1
            except UnreadableError:
                continue
        return Sound if sounds > 0 else Pictures

    def _unpack(self, name: str, group: int) -> None:
        if self._file.size > self._room:
            self._file, self._groups = UnpackedFile(None, self._where), {}
        shard, start, entries = self._shards[name], self._file.size, list[_Entry]()
        try:
            for batch in shard.batches(group, [self._column]):
                entries += map(self._kept, batch.column(0).to_pylist())
                if self._file.size - start > MAX_GROUP_BYTES:
                    raise InputError(
                        f"{name or self._where} has a group of rows that unpacks to over "
                        f"{MAX_GROUP_BYTES // 2**30} GiB, which is the limit; write it again with "
                        "a smaller row_group_size, such as 100"
                    )
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} is damaged ({error}); download it again") from error
        self._groups[name, group] = entries

    def _kept(self, value: Any) -> _Entry:
        if isinstance(value, dict):
            value = value.get("bytes") or _as_wave(value) or value.get("path")
        if isinstance(value, str):
            return value
        try:
            if not value:
                raise UnreadableError("its cell is empty")
            require_file_size(len(value))
        except UnreadableError as error:
            return UnreadableError(str(error))
        return self._file.append(value), len(value)


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return not {"bytes", "array"}.isdisjoint(field.name for field in kind)
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _as_wave(cell: dict[str, Any]) -> bytes | None:
    """Some data sets hold a sound as its samples and its rate."""
    if not (cell.get("array") and cell.get("sampling_rate")):
        return None
    import soundfile

    file = io.BytesIO()
    soundfile.write(file, np.array(cell["array"]).T, cell["sampling_rate"], "FLOAT", format="WAV")
    return file.getvalue()
