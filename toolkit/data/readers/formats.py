"""Tell which form of DATA a user gave, and hand it to its reader."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from ....detector.errors import InputError
from ....detector.preprocessing.columns import Frame
from ....detector.preprocessing.options import Preprocessing
from ....detector.tensors import FREE, Array, TensorSpec, as_sent
from ...extras import require_pyarrow
from ...modalities.tables import could_be_pixels
from ...options import DATA_FORMS
from ..masks import is_mask
from ..splits import EVERY_ROW, Selection
from .cifar import read_cifar
from .file_kinds import MEDIA_SUFFIXES, is_hidden, is_media, walk
from .folders import list_folder, read_media_file, sorted_out
from .idx import GZIP_MAGIC, IDX_MAGIC, read_idx
from .in_memory import read_object
from .item_sets import ItemSet
from .lists.file_list import read_file_list
from .lists.parsing import JSON_LINES
from .numpy_files import read_npy
from .shards.naming import ARROW_SUFFIXES, TAR_SUFFIXES
from .shards.tars import read_tars
from .sources import DAMAGE, ArraySource, FileSource, ReadRequest, TableSource
from .tables.conversion import table_as_arrays
from .tables.csv_table import read_csv_table
from .zips import read_zip, refuse_pickle

Data = (
    str | os.PathLike[str] | Array | Frame | ItemSet
    | tuple[Array | Frame, Array | None] | Mapping[str, Array | Frame | ItemSet]
)  # fmt: skip
"""A path, rows, rows with their labels, arrays by name as in an .npz, or splits by name."""
Listed = ArraySource | FileSource | TableSource
Reader = Callable[[Path, ReadRequest], Listed]

_FEW_PICTURES = 20
"""Fewer than this beside shards are previews. More are the data, beside its own archive."""


def _starts_with(*magic: bytes) -> Callable[[Path], bool]:
    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(max(map(len, magic))).startswith(magic)

    return test


def _named(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: path.name.lower().endswith(suffixes)


def _read_folder(root: Path, request: ReadRequest) -> Listed:
    skipped: dict[str, str] = {}
    names = sorted(walk(root, skipped))
    for suffixes in (
        (ARROW_SUFFIXES, TAR_SUFFIXES) if sum(map(is_media, names)) < _FEW_PICTURES else ()
    ):
        if shards := [name for name in names if _is_shard(name, suffixes)]:
            # Hugging Face leaves the results of `map` beside the shards.
            rest = [
                n
                for n in names
                if not _is_shard(n, suffixes) and not Path(n).name.startswith("cache-")
            ]
            beside = sorted_out(rest, lambda name: (root / name).open("rb"), skipped)
            source = _read_shards(root, shards, list(beside.documents), str(root), request)
            previews = dict.fromkeys(beside.names, "it lies beside the shards")
            return replace(source, skipped={**source.skipped, **beside.skipped, **previews})
    return list_folder(root, names, skipped, request)


def _is_shard(name: str, suffixes: tuple[str, ...]) -> bool:
    last = Path(name).name.lower()
    return last.endswith(suffixes) and not (
        is_hidden(name) or last.startswith(("cache-", "metadata."))
    )


def _read_shard(path: Path, request: ReadRequest) -> Listed:
    return _read_shards(path.parent, [path.name], [], str(path), request)


def _read_shards(
    root: Path, shards: list[str], documents: list[str], where: str, request: ReadRequest
) -> Listed:
    if shards[0].lower().endswith(TAR_SUFFIXES):
        return read_tars(root, shards, where, request)
    require_pyarrow()
    from .shards.arrow import read_arrow_files

    return read_arrow_files(root, shards, documents, where, request)


def _read_text(path: Path, request: ReadRequest) -> Listed:
    if listed := read_file_list(path, request):
        return listed
    if _named(*JSON_LINES)(path):
        raise InputError(f"{path} names no image or sound file; save a table as CSV or Parquet")
    return read_csv_table(path, request)


READERS: list[tuple[Callable[[Path], bool], Reader]] = [
    (Path.is_dir, _read_folder),
    (_starts_with(b"\x93NUMPY"), read_npy),
    (_starts_with(b"PK\3\4", b"PK\5\6"), read_zip),
    (_named(*ARROW_SUFFIXES, *TAR_SUFFIXES), _read_shard),
    (_starts_with(b"PAR1", b"ARROW1"), _read_shard),
    (_named(".bin"), read_cifar),
    (_named(*MEDIA_SUFFIXES), read_media_file),
    (_named(".csv.gz", ".tsv.gz"), read_csv_table),
    (_starts_with(*IDX_MAGIC, GZIP_MAGIC), read_idx),
    (_named(".csv", ".tsv", ".txt", ".data", *JSON_LINES), _read_text),
    (_starts_with(b"\x80"), refuse_pickle),
]
"""Which paths each reader takes. The first line whose test passes is used."""


def open_source(
    data: Data, name: str, selection: Selection = EVERY_ROW, *, labels: bool
) -> ArraySource | FileSource:
    """List the rows of `data` for a model that is still to be made, whose input has this name."""
    inputs = [TensorSpec(name, "float32", (FREE,))]
    source, _ = list_data(data, inputs, Preprocessing(), selection, labels=labels)
    return require_rows(source, data, inputs)


def list_data(
    data: Data,
    inputs: Sequence[TensorSpec],
    preprocessing: Preprocessing,
    selection: Selection,
    *,
    labels: bool,
) -> tuple[ArraySource | FileSource, Preprocessing]:
    """The result may have no rows. For a table, the preprocessing gains its columns' names."""
    guarded, names = inputs[0], [spec.name for spec in as_sent(inputs)]
    is_flat = guarded.could_be_a_table and not could_be_pixels(guarded.row_shape[0])
    request = ReadRequest(
        names, selection, labels, is_flat or bool(guarded.parts), preprocessing.columns
    )
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    with _explaining(path) if path else nullcontext():
        source = _read_path(path, request) if path else read_object(data, request)
        if not isinstance(source, TableSource):
            return source, preprocessing
        arrays, columns = table_as_arrays(source, inputs, request, scales=preprocessing.sets_levels)
    return arrays, replace(preprocessing, columns=columns)


def require_rows(
    source: ArraySource | FileSource, data: Data, inputs: Sequence[TensorSpec]
) -> ArraySource | FileSource:
    """Refuse a source that is empty, or that lacks one of the model's inputs."""
    if isinstance(source, FileSource) and not source.names:
        others = [*source.skipped, *source.documents]
        found = f" It has {', '.join(others[:4])}." if others else ""
        raise InputError(
            f"{data} holds no images, sound files or quarantined rows that nccr reads.{found} "
            "For a CSV table, arrays, IDX or CIFAR, give the path of one file. Convert other "
            "images to PNG, and other sound to WAV"
        )
    names = [spec.name for spec in as_sent(inputs)]
    is_whole = isinstance(source, ArraySource) and (source.others or source.description)
    if not is_whole and not all(map(is_mask, names[1:])):
        raise InputError(
            f"the model has several inputs ({', '.join(names)}); give a table with such columns, "
            "or an .npz with one array for each, under the input's name"
        )
    return source


def _read_path(path: Path, request: ReadRequest) -> Listed:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is not a file or folder on disk; save the data first")
    for takes, read in READERS:
        if takes(path):
            return read(path, request)
    raise InputError(f"{path} is not data that nccr reads; give {DATA_FORMS}")


@contextmanager
def _explaining(path: object) -> Iterator[None]:
    """Readers let the errors of a missing or damaged file pass, and they are explained here."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the data {path}: {error.strerror or error}") from error
    except DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}); save it again") from error
