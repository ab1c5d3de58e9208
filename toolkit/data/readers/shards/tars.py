"""Read tar archives: WebDataset's shards, or folders of pictures or sound that were packed."""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from .....detector.errors import InputError
from .....detector.preprocessing.columns import plain_name
from ..delimited import LABEL_HEADERS
from ..file_kinds import is_hidden, is_media
from ..folders import list_files, sorted_out
from ..sources import FileSource, ReadRequest
from .copying import ShardsCopy
from .naming import split_of, stem_of, unnumbered
from .tar_members import TarMembers, rewrite

_LABEL_PARTS = ("cls", "cls.txt", "class", "label", "label.txt", "json")
_LONGEST_LABEL_FILE = 2**20


def read_tars(root: Path, names: Sequence[str], where: str, request: ReadRequest) -> FileSource:
    """`names` are the archives' paths from `root`. Several lend their names to their members."""
    members = TarMembers(where)
    prefixes = {name: f"{name}/" * (len(names) > 1) for name in names}
    for name, prefix in prefixes.items():
        members.add(root / name, prefix)

    def shard_of(member: str) -> str:
        ends = (place for place, letter in enumerate(member) if letter == "/")
        return next((member[:end] for end in ends if member[:end] in prefixes), names[0])

    def place(member: str) -> str:
        """A numbered shard is no folder, but n01440764.tar is a class, and train.tar a split."""
        shard = shard_of(member)
        folder = split_of(shard) if unnumbered(shard) != stem_of(shard) else stem_of(shard)
        inner = member.removeprefix(prefixes[shard])
        return f"{folder}/{inner}" if folder and prefixes[shard] else inner

    samples = _samples(members)
    if part := _label_part(samples, members, request):
        source = _webdataset(members, samples, part, request)
        splits = [split_of(shard_of(name)) for name in source.names]
        source = source.selected(splits, request.selection)
    else:
        source = list_files(list(members.places), members.open, members.skipped, request, place)
    sample_of = _key if part else str
    rewrites = {n: partial(rewrite, root / n, prefix, sample_of) for n, prefix in prefixes.items()}
    return replace(source, clean_copy=source.clean_copy or ShardsCopy(root, rewrites, ()))


def _key(name: str) -> str:
    """The files of one WebDataset sample share their path up to the first dot of its last part."""
    folder, slash, last = name.rpartition("/")
    return folder + slash + last.partition(".")[0]


def _samples(members: TarMembers) -> dict[str, list[str]]:
    """For each key, what follows it in the names of its files."""
    parts: dict[str, list[str]] = defaultdict(list)
    for name in members.places:
        if not is_hidden(name):
            parts[key := _key(name)].append(sys.intern(name[len(key) + 1 :]))
    return parts


def _label_part(
    samples: dict[str, list[str]], members: TarMembers, request: ReadRequest
) -> str | None:
    """Which file of a sample has its label, if the archives are a WebDataset with labels."""
    asked = request.selection.labels
    for part in [str(asked).lstrip("."), "json"] if asked is not None else _LABEL_PARTS:
        keys = (
            k for k, own in samples.items() if part in own and any(is_media(f".{p}") for p in own)
        )
        if (key := next(keys, None)) and (part != "json" or _label(members, key, part, request)):
            return part
    return None


def _webdataset(
    members: TarMembers, samples: dict[str, list[str]], part: str, request: ReadRequest
) -> FileSource:
    """A sample's row is its picture or sound with the plainest name: 7.jpg, and not 7.mask.png."""
    rows, others = {}, []
    for key, own in samples.items():
        if media := [each for each in own if is_media(f".{each}")]:
            rows[f"{key}.{min(media, key=lambda each: each.count('.'))}"] = key
        else:
            others += [f"{key}.{each}".rstrip(".") for each in own]
    source = sorted_out(others, members.open, members.skipped)
    labels = [
        _label(members, key, part, request) if request.labels and part in samples[key] else ""
        for key in rows.values()
    ]
    return replace(source, names=list(rows), labels=labels)


def _label(members: TarMembers, key: str, part: str, request: ReadRequest) -> str:
    name, asked = f"{key}.{part}", request.selection.labels
    try:
        if members.places[name][2] > _LONGEST_LABEL_FILE:
            raise ValueError("it is too large")
        with members.open(name) as file:
            text = file.read().decode("utf-8-sig").strip()
        label = json.loads(text) if part == "json" else text
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} holds no label that can be read ({error})") from error
    if isinstance(label, dict):
        fields = {plain_name(field): value for field, value in label.items()}
        wanted = (
            ("label", "cls", *sorted(LABEL_HEADERS)) if asked is None else [plain_name(str(asked))]
        )
        label = next((fields[field] for field in wanted if field in fields), None)
    return "" if label is None or isinstance(label, list | dict) else sys.intern(str(label))
