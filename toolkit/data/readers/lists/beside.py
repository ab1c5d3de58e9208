"""Take the labels of a folder or an archive from the lists that lie in it, or from `--labels`."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import isfile  # Unlike Path's method, it takes a name that is too long.
from pathlib import Path, PurePosixPath

from .....detector.errors import InputError, UnreadableError
from ....extras import require_pyarrow
from ....lists import first_few
from ...text_files import read_text, text_lines
from ..delimited import Line, LinesCopy
from ..sources import FileSource, ReadRequest
from .columns import ListColumns, ListedLabels
from .ids import FileFinder
from .parsing import JSON_LINES, FileList, list_of_records, names_a_file, parse_list

KNOWN_LISTS = ("metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv")
"""Hugging Face's and Roboflow's."""

_MOST_LISTS_TO_TRY = 20


@dataclass(frozen=True)
class _MatchedList:
    """A list, and the file that each of its rows names."""

    name: str
    text: str
    paths: list[str]
    rows: list[Line]
    labels: ListedLabels | None
    splits: Sequence[str]
    missing: dict[str, str]
    """The files that it lists and the data lacks, each with a reason."""


def with_listed_labels(
    source: FileSource, splits: Sequence[str], request: ReadRequest
) -> tuple[FileSource, Sequence[str]]:
    """The source and its files' splits, which came from its folders, as its lists have them."""
    asked = request.selection.labels
    try:
        lists = _matched_lists(source, None if asked is None else str(asked))
        labels = _joined_labels(lists)
    except InputError as error:
        if asked is not None:
            raise
        return replace(source, labels=None, label_doubt=f"A list is unclear: {error}."), splits
    by_list = {
        path: split for each in lists for path, split in zip(each.paths, each.splits, strict=False)
    }
    splits = [by_list.get(name, own) for name, own in zip(source.names, splits, strict=True)]
    if not labels:
        return source, splits
    # A scan reads the training rows, and so perhaps only one of the lists.
    read = set(source.selected(splits, request.selection).names)
    used = [each for each in lists if each.labels and not read.isdisjoint(each.paths)]
    notes = [f"Took the labels from {first_few([each.name for each in used], 4)}."] * bool(used)
    notes += [note for each in used if each.labels for note in each.labels.notes]
    copies = [copy_of(each.name, each.text, each.paths, each.rows) for each in used]
    listed = replace(
        source,
        labels=[labels.get(name, "") for name in source.names],
        label_doubt="",
        notes=notes,
        skipped={**{k: why for each in used for k, why in each.missing.items()}, **source.skipped},
        documents={
            k: why for k, why in source.documents.items() if all(k != e.name for e in lists)
        },
        clean_copy=copies[0] if len(copies) == 1 else None,
    )
    return listed, splits


def copy_of(name: str, text: str, paths: Sequence[str], lines: Sequence[Line]) -> LinesCopy | None:
    """A list's clean copy. `paths` has the file of each of the `lines`."""
    if not text:
        return None
    return LinesCopy(
        name,
        PurePosixPath(name).suffix.lower(),
        lambda: io.StringIO(text),
        lambda dropped: (line for path, line in zip(paths, lines, strict=True) if path in dropped),
        lists_files=True,
    )


def _matched_lists(source: FileSource, asked: str | None) -> list[_MatchedList]:
    """`asked` is a list's path, a column, or both with a colon between them."""
    file, column = asked, None
    if asked and not _is_file(source, asked):
        file, _, column = asked.rpartition(":")
    if file and _is_file(source, file):
        if not (found := _matched(source, file, column, sure=True)) or not found.labels:
            raise InputError(f"--labels {file} gives no labels to any of the data's files")
        return [found]
    names = [name for name in source.documents if PurePosixPath(name).name.lower() in KNOWN_LISTS]
    has_classes = any(source.labels or ())
    if not names and (asked or not has_classes):
        names = [
            name
            for name in source.documents
            if name.lower().endswith((".csv", ".tsv", *JSON_LINES))
            and "submission" not in name.lower()
        ]
        names = names * (len(names) <= _MOST_LISTS_TO_TRY)
    lists = [m for name in names if (m := _matched(source, name, asked, sure=bool(asked)))]
    if asked and not lists:
        raise InputError(
            "for a folder or an archive, --labels is the level of the class folders, such as 2, "
            f"or a list of the labels; there is no file '{asked}'"
        )
    # Class folders outweigh a column that nothing calls the labels.
    return [
        replace(each, labels=None)
        if has_classes and each.labels and not each.labels.is_headed
        else each
        for each in lists
    ]


def _matched(
    source: FileSource, name: str, column: str | None, *, sure: bool
) -> _MatchedList | None:
    """None unless it lists the data's files. If it is `sure` to be a list, a fault is raised."""
    is_inside = name in source.documents
    finder = FileFinder(source.names, name if is_inside else Path(name).name)
    try:
        text, found = _read(source, name, finder)
    except (InputError, UnreadableError) as error:
        if sure or PurePosixPath(name).name.lower() in KNOWN_LISTS:
            raise InputError(str(error)) from error
        return None
    named = sum(any(map(finder.has, line.cells)) for line in found.lines) if found else 0
    if not found or 2 * named < min(len(found.lines), len(source.names)) or not named:
        return None
    columns = ListColumns(found, finder.has)
    paths = [finder.find(line.cell(columns.files)) or "" for line in columns.rows]
    labels = columns.labels(column)
    # A column in which most rows differ has captions.
    if labels and not labels.is_headed and 2 * len(set(labels.texts)) > max(len(paths), 8):
        labels = None
    home = PurePosixPath(name).parent if is_inside else PurePosixPath()
    missing = {
        str(home / cell): f"line {line.number} of {name} lists it, but there is no such file"
        for line in found.lines
        if not finder.has(cell := line.cell(columns.files)) and names_a_file(cell, finder.has)
    }
    # A list that the user names may well cover more than the folder that they gave.
    missing = missing if is_inside else {}
    return _MatchedList(name, text, paths, columns.rows, labels, columns.splits, missing)


def _read(source: FileSource, name: str, finder: FileFinder) -> tuple[str, FileList | None]:
    is_inside = name in source.documents
    if name.lower().endswith(".parquet"):
        require_pyarrow()
        from ..shards.formats import parquet_records

        with source.open(name) if is_inside else Path(name).open("rb") as file:
            return "", list_of_records(enumerate(parquet_records(file, name), 1), name)
    text = "".join(text_lines(source.open(name), name)) if is_inside else read_text(Path(name))
    return text, parse_list(text, name, finder.has, finder.has)


def _joined_labels(lists: Sequence[_MatchedList]) -> dict[str, str]:
    joined: dict[str, tuple[str, str]] = {}
    for each in lists:
        for path, label in zip(each.paths, each.labels.texts if each.labels else (), strict=False):
            first, other = joined.setdefault(path, (label, each.name))
            if first != label:
                remedy = (
                    "keep one line" if other == each.name else "name the right list with --labels"
                )
                raise InputError(
                    f"{path} has the label '{first}' in {other}, and '{label}' in {each.name}; "
                    + remedy
                )
    return {path: label for path, (label, _) in joined.items()}


def _is_file(source: FileSource, name: str) -> bool:
    return name in source.documents or isfile(name)  # noqa: PTH113
