"""Read Parquet files, Arrow files and tables in memory in one way: a group of rows at a time."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .....detector.errors import InputError
from ..sources import require_few_rows

MAX_GROUP_BYTES = 2**31
"""Of a Parquet row group or an Arrow batch, once it is unpacked."""

_BYTES_AT_ONCE, _BUFFER_BYTES = 2**26, 2**20
_ROWS_AT_ONCE, _ROWS_IN_MEMORY = 4096, 256
_ARROW_FILE = b"ARROW1"
_FRAME_MAGIC = (0x184D2204, 0xFD2FB528)
"""Of LZ4 and Zstandard."""


class ArrowShard(ABC):
    """Rows with one schema, in groups that can be read in any order."""

    name: str
    """Its path within the data. It is empty for a lone table in memory."""
    schema: pa.Schema
    sizes: list[int]
    """The rows in each group."""

    @abstractmethod
    def batches(self, group: int, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Some columns of a group, in parts of a bounded size."""

    def all_batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for group in range(len(self.sizes)):
            yield from self.batches(group, columns)


class ParquetShard(ArrowShard):
    def __init__(self, file: Path | IO[bytes], name: str) -> None:
        self._file, self.name = file, name
        with pq.ParquetFile(file) as opened:
            self._metadata, self.schema = opened.metadata, opened.schema_arrow
        groups = [self._metadata.row_group(i) for i in range(self._metadata.num_row_groups)]
        self.sizes = [group.num_rows for group in groups]
        require_few_rows(sum(self.sizes), name)
        for group in groups:
            _require_small(sum(size for _, size in _column_bytes(group)), name)

    def batches(self, group: int, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        # With a dictionary, each row of a column may be as large as the whole column is stored.
        stored = _column_bytes(self._metadata.row_group(group))
        largest = sum(
            size
            if column.physical_type == "BYTE_ARRAY"
            else 8 * column.num_values // max(self.sizes[group], 1)
            for column, size in stored
            if any(f"{column.path_in_schema}.".startswith(f"{name}.") for name in columns)
        )
        rows = min(max(_BYTES_AT_ONCE // max(largest, 1), 1), _ROWS_AT_ONCE)
        with pq.ParquetFile(
            self._file, metadata=self._metadata, buffer_size=_BUFFER_BYTES, pre_buffer=False
        ) as opened:
            yield from opened.iter_batches(rows, [group], list(columns), use_threads=False)

    def rewrite(self, file: BinaryIO, groups: Iterable[Iterable[pa.RecordBatch]]) -> None:
        with pq.ParquetWriter(file, self.schema) as writer:
            for batches in groups:
                held: list[pa.RecordBatch] = []
                size = 0
                for batch in batches:
                    held.append(batch)
                    if (size := size + batch.nbytes) > _BYTES_AT_ONCE:
                        writer.write_table(pa.Table.from_batches(held))
                        held, size = [], 0
                if held:
                    writer.write_table(pa.Table.from_batches(held))


class IpcShard(ArrowShard):
    """An Arrow file, which Feather is too, or an Arrow stream, which Hugging Face saves."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name
        with pa.memory_map(str(path)) as source:
            self._is_file = source.read(len(_ARROW_FILE)) == _ARROW_FILE
            # A file's footer is no message. Any real damage is met again below.
            with suppress(pa.ArrowInvalid, OSError):
                source.seek(8 * self._is_file)
                for message in pa.ipc.MessageReader.open_stream(source):
                    _require_small(_unpacked_bytes(message.body), name)
        self.sizes = []
        with self._reader() as reader:
            self.schema = reader.schema
            for batch in self._each(reader):
                self.sizes.append(batch.num_rows)
                require_few_rows(sum(self.sizes), name)

    def batches(self, group: int, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with self._reader() as reader:
            batch = reader.get_batch(group) if self._is_file else next(islice(reader, group, None))
            yield from _in_parts(batch.select(list(columns)))

    def rewrite(self, file: BinaryIO, groups: Iterable[Iterable[pa.RecordBatch]]) -> None:
        with (pa.ipc.new_file if self._is_file else pa.ipc.new_stream)(file, self.schema) as writer:
            for batches in groups:
                for batch in batches:
                    writer.write_batch(batch)

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        # A map that stayed open would keep every page that was ever read in memory.
        with pa.memory_map(str(self._path)) as source:
            yield (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(source)

    def _each(self, reader: Any) -> Iterator[pa.RecordBatch]:
        if self._is_file:
            return map(reader.get_batch, range(reader.num_record_batches))
        return (batch for batch in reader)


class MemoryShard(ArrowShard):
    """`part` gives the rows of a slice as an Arrow table."""

    def __init__(self, part: Callable[[slice], pa.Table], rows: int, name: str = "") -> None:
        self._part, self.name, self.schema = part, name, part(slice(0, 1)).schema
        self.sizes = [
            min(_ROWS_IN_MEMORY, rows - start) for start in range(0, rows, _ROWS_IN_MEMORY)
        ]

    def batches(self, group: int, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        start = group * _ROWS_IN_MEMORY
        rows = self._part(slice(start, start + self.sizes[group])).select(list(columns))
        yield from rows.combine_chunks().to_batches()


def open_shard(path: Path, name: str) -> ParquetShard | IpcShard:
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    try:
        return ParquetShard(path, name) if is_parquet else IpcShard(path, name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not Parquet or Arrow, or is cut short ({error}); download it again, "
            "and after a git clone run git lfs pull"
        ) from error


def parquet_records(file: IO[bytes], name: str) -> Iterator[dict[str, Any]]:
    try:
        shard = ParquetShard(file, name)
        for batch in shard.all_batches(shard.schema.names):
            yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not Parquet, or is cut short ({error})") from error


def _in_parts(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    rows = min(max(_BYTES_AT_ONCE // 4 * batch.num_rows // max(batch.nbytes, 1), 1), _ROWS_AT_ONCE)
    return (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def _column_bytes(group: Any) -> list[tuple[Any, int]]:
    """Each column's metadata and size. Values that repeat take far more room once they are read."""
    columns = [group.column(place) for place in range(group.num_columns)]
    return [(column, max(column.total_uncompressed_size, column.num_values)) for column in columns]


def _unpacked_bytes(body: pa.Buffer | None) -> int:
    """Arrow does not say how large a compressed batch is, but each frame follows its own size."""
    if body is None or body.size < 16:
        return 0
    size, magic = struct.unpack_from("<qI", body)
    if size != -1 and magic not in _FRAME_MAGIC:
        return 0
    words = np.frombuffer(body, "<i8", body.size // 8)
    sizes = words[:-1][np.isin(words[1:].view("<u4")[::2], _FRAME_MAGIC)]
    return int(sizes[(sizes > 0) & (sizes < 2**48)].sum())


def _require_small(size: int, name: str) -> None:
    if size > MAX_GROUP_BYTES:
        raise InputError(
            f"{name} has a group of rows that unpacks to {size / 2**30:.1f} GiB, and the limit is "
            f"{MAX_GROUP_BYTES // 2**30} GiB; write it again with a smaller row_group_size or "
            "chunksize, such as 100"
        )
