"""Read a zip, which may be an .npz, an archive of images or sound, or no data at all."""

import io
import zipfile
from collections import Counter
from pathlib import Path
from typing import IO, NoReturn

from ....detector.errors import InputError
from .file_kinds import is_clutter, is_media, require_file_size
from .folders import list_files
from .numpy_files import read_npz
from .sources import ArraySource, FileSource, ReadRequest
from .stored_array import require_unpacked_size


def read_zip(path: Path, request: ReadRequest) -> ArraySource | FileSource:
    try:  # macOS writes names in UTF-8 without setting the flag that says so.
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"the file names in {path} are not UTF-8; unpack it, and give the folder"
        ) from error
    names = archive.namelist()
    if names and all(name.endswith(".npy") for name in names):
        return read_npz(path, request)
    if "manifest.sha256" in names:
        raise InputError(f"{path} is a bundle, not data; check the order of the arguments")
    if "[Content_Types].xml" in names or "content.xml" in names:
        raise InputError(f"{path} is a spreadsheet or document; save it as CSV")
    if any(name.endswith("/data.pkl") for name in names):  # As torch.save writes.
        refuse_pickle(path, request)
    return _list_members(archive, path, request)


def refuse_pickle(path: Path, request: ReadRequest) -> NoReturn:
    raise InputError(
        f"{path} holds pickled Python objects, which nccr never loads; save plain arrays with "
        "numpy.savez, or for CIFAR take the binary version"
    )


def _list_members(archive: zipfile.ZipFile, path: Path, request: ReadRequest) -> FileSource:
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    require_unpacked_size(sum(entry.file_size for entry in files), path)
    if any(entry.flag_bits & 1 for entry in files):
        raise InputError(f"{path} has a password; unpack it, and give the folder")
    names = [entry.filename.replace("\\", "/") for entry in files]  # Old Windows tools write \.
    entries = dict(zip(names, files, strict=True))

    def open_member(name: str) -> IO[bytes]:
        require_file_size(entries[name].file_size)
        return io.BytesIO(archive.read(entries[name]))

    repeats = {
        f"an earlier {name}": "the zip has several files of this name, and only the last was read"
        for name, count in Counter(names).items()
        if count > 1 and is_media(name)
    }
    kept = [name for name in entries if not any(map(is_clutter, name.split("/")))]
    return list_files(kept, open_member, repeats, request)
