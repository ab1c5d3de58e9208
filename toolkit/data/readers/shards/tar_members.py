"""List the members of tar archives, and open them in any order."""

import io
import tarfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, BinaryIO, Literal, Self

from .....detector.errors import InputError
from ..file_kinds import MAX_FILE_BYTES, is_clutter, require_file_size
from ..sources import require_few_rows
from ..stored_array import UnpackedFile, require_unpacked_size

_LONGEST_HEADER = 2**20
_LONG_HEADERS = (
    *(tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK),
    *(tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE),
)
_Writing = Literal["w|", "w|gz", "w|bz2", "w|xz"]
_PACKED: dict[bytes, _Writing] = {b"\x1f\x8b": "w|gz", b"BZh": "w|bz2", b"\xfd7zXZ": "w|xz"}


class TarMembers:
    """The files in some archives, by name. A compressed archive is unpacked to a temporary file."""

    def __init__(self, where: str) -> None:
        self._where, self._unpacked = where, UnpackedFile(None, where)
        self.places: dict[str, tuple[Path | None, int, int]] = {}
        """Each one's archive, or None if it was unpacked, and where it starts, and its size."""
        self.skipped: dict[str, str] = {}

    def add(self, path: Path, prefix: str) -> None:
        """The archive's members get names that begin with `prefix`."""
        is_packed = _writing_mode(path) != "w|"
        for archive, member in _members(path):
            name = member_name(member, prefix)
            if is_packed:  # Even passing over a member means unpacking it.
                self._require_room(member, path)
            if member.isdir() or any(map(is_clutter, name.split("/"))):
                continue
            if name in self.places:
                self.skipped[f"an earlier {name}"] = "a later file has the same name"
            if member.islnk() and (first := self.places.get(_path(member.linkname, prefix))):
                self.places[name] = first
            elif not member.isreg() or member.issparse():
                self.skipped[name] = "it is a link or a special file"
            elif is_packed and (content := archive.extractfile(member)):
                self.places[name] = None, self._unpacked.append(content.read()), member.size
            else:
                self.places[name] = path, member.offset_data, member.size
            require_few_rows(len(self.places) + len(self.skipped), self._where)

    def open(self, name: str) -> IO[bytes]:
        path, start, size = self.places[name]
        require_file_size(size)
        if path is None:
            return io.BytesIO(self._unpacked.read(start, size))
        with path.open("rb") as file:
            file.seek(start)
            return io.BytesIO(file.read(size))

    def _require_room(self, member: tarfile.TarInfo, path: Path) -> None:
        if member.size > MAX_FILE_BYTES:
            raise InputError(
                f"{path} holds {member.name}, of {member.size >> 20:,} MiB, and the limit for a "
                f"file is {MAX_FILE_BYTES >> 20} MiB; unpack it yourself, and give the folder"
            )
        require_unpacked_size(self._unpacked.size + member.size, self._where)


def member_name(member: tarfile.TarInfo, prefix: str) -> str:
    return _path(member.name, prefix)


def rewrite(
    path: Path,
    prefix: str,
    sample_of: Callable[[str], str],
    file: BinaryIO,
    dropped: Collection[str],
) -> None:
    """Copy an archive without the members that belong to the same samples as those `dropped`."""
    gone, left_out = set(map(sample_of, dropped)), set[str]()
    with tarfile.open(fileobj=file, mode=_writing_mode(path)) as copy:
        for archive, member in _members(path):
            if sample_of(member_name(member, prefix)) in gone:
                left_out.add(member.name)
            # A link to a file that is left out has that file's very bytes.
            elif not (member.islnk() and member.linkname in left_out):
                copy.addfile(member, archive.extractfile(member) if member.isreg() else None)
                copy.members.clear()  # type: ignore[attr-defined]


class _CheckedHeader(tarfile.TarInfo):
    """tarfile takes a damaged header for the archive's end, and reads a long name of any size."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        try:
            header = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if len(buf) < tarfile.BLOCKSIZE or any(buf):
                raise EOFError("a header is damaged or missing") from error
            raise
        if header.size < 0 or (header.type in _LONG_HEADERS and header.size > _LONGEST_HEADER):
            raise EOFError("a header has an impossible size")
        return header


def _members(path: Path) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    try:
        mode: Literal["r:", "r:*"] = "r:" if _writing_mode(path) == "w|" else "r:*"
        with tarfile.open(path, mode, tarinfo=_CheckedHeader) as archive:
            while member := archive.next():
                yield archive, member
                archive.members.clear()  # type: ignore[attr-defined]
    except (EOFError, tarfile.TarError) as error:
        raise InputError(
            f"{path} is not a tar archive, or is cut short ({error}); download it again"
        ) from error


def _writing_mode(path: Path) -> _Writing:
    with path.open("rb") as file:
        start = file.read(8)
    return next((mode for magic, mode in _PACKED.items() if start.startswith(magic)), "w|")


def _path(name: str, prefix: str) -> str:
    return prefix + "/".join(part for part in name.split("/") if part not in ("", "."))
