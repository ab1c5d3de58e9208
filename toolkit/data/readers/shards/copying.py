"""Copy a data set's shards without some of their rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .....detector.files import FileGroup
from .naming import stem_of

Rewrite = Callable[[BinaryIO, Collection[str]], None]
"""Writes one shard to a file, without the rows that have these names."""

_DESCRIPTIONS = ("state.json", "dataset_info.json", "dataset_dict.json")
"""Hugging Face's `load_from_disk` needs these beside the shards."""


@dataclass(frozen=True)
class ShardsCopy:
    """A `CleanCopy` with the data's own layout. A lone shard may also be copied to a lone file."""

    root: Path
    shards: Mapping[str, Rewrite]
    """By their paths from `root`."""
    documents: Sequence[str]

    def takes(self, target: Path) -> bool:
        return not target.suffix or target.name.lower().endswith(self._suffixes)

    def wanted(self) -> str:
        return "".join(f"a {suffix} file, " for suffix in self._suffixes) + "a new folder"

    def write(self, files: FileGroup, target: Path, dropped: Collection[str]) -> str:
        def place(name: str) -> Path:
            if target.suffix:
                return target
            files.make_folder((target / name).parent)
            return target / name

        for name, rewrite in self.shards.items():
            with files.open(place(name)) as file:
                rewrite(file, dropped)
        for name in () if target.suffix else self.documents:
            if Path(name).name in _DESCRIPTIONS:
                files.write(place(name), (self.root / name).read_bytes())
        return "It has the data's own form. Any split that was not scanned is copied as it is."

    @property
    def _suffixes(self) -> tuple[str, ...]:
        name, *others = self.shards
        return () if others else (name[len(stem_of(name)) :].lower(),) * (stem_of(name) != name)
