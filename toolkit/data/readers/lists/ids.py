"""Find the file that an id stands for, though the id lacks the file's folder or its extension."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from .....detector.errors import InputError
from ...splits import role_of
from ..file_kinds import is_media


class FileFinder:
    """The pictures and sound that a list could mean. All paths start from one folder."""

    def __init__(self, media: Iterable[str], list_path: str) -> None:
        """train.csv means the files in a folder such as train/, if there is one."""
        self._list, self._home = list_path, posixpath.dirname(list_path)
        self._all = {_composed(name): name for name in media}
        role = role_of(posixpath.basename(list_path))
        near = [name for name in self._all if name.startswith(f"{self._home}/")] or list(self._all)
        own = [name for name in near if role and role in map(role_of, name.split("/")[:-1])]
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in own or near:
            self._by_stem[_key(name)].append(name)

    def has(self, cell: str) -> bool:
        return bool(cell and self._candidates(cell))

    def find(self, cell: str) -> str | None:
        first, *others = self._candidates(cell) or [""]
        if others:
            raise InputError(
                f"'{cell}' in {self._list} could be {first} or {others[0]}; give the folder that "
                f"it means as the data, and the list as --labels {self._list}"
            )
        return self._all.get(first)

    def _candidates(self, cell: str) -> list[str]:
        cell = _composed(cell.replace("\\", "/"))
        if (exact := posixpath.normpath(posixpath.join(self._home, cell))) in self._all:
            return [exact]
        folder, extension = posixpath.dirname(cell), posixpath.splitext(cell)[1] * is_media(cell)
        found = [name for name in self._by_stem.get(_key(cell), ()) if name.endswith(extension)]
        # The list may know more of a file's folders than the data has, or fewer.
        return [
            name
            for name in found
            if _overlap(posixpath.dirname(name), folder)
            or _overlap(folder, posixpath.dirname(name))
        ]


def _overlap(longer: str, shorter: str) -> bool:
    return not shorter or f"/{longer}".endswith(f"/{shorter}")


def _key(name: str) -> str:
    """A spreadsheet makes 7 of 00007."""
    stem = posixpath.basename(posixpath.splitext(name)[0] if is_media(name) else name)
    return re.sub(r"^0+(?=[0-9]+$)", "", stem)


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter, and spreadsheets do not."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)
