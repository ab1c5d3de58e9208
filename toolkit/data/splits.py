"""Choose among the training, validation and test rows of DATA."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import isfile
from pathlib import Path
from typing import Literal

from pydantic import StrictInt

from ...detector.errors import InputError
from ...detector.options import Options, Rule, option

Purpose = Literal["training", "held out", "all"]

_ROLES = {
    "train": "trainval|training|train",
    "val": "validation|valid|val|dev",
    "test": "testing|test|evaluation|eval|holdout|heldout|pred",
    "fold": r"(?:k?fold|split|shard|chunk|batch|cv)(?=[\W_]?[0-9])",
}
_WORD = re.compile(
    "(?<![a-z])(?:"
    + "|".join(f"(?P<{role}>{words})" for role, words in _ROLES.items())
    + ")(?:set|data|images|imgs)?(?![a-z])"
)
_SPLIT_HEADINGS = ("split", "partition", "fold")
_VAGUE_HEADINGS = ("set", "subset", "dataset", "usage", "phase")
"""A column with such a heading gives the splits only if it has values such as train or test."""
_SPLITS_TO_NAME = 6


@dataclass(frozen=True)
class Selection(Options):
    """Which rows of DATA a command reads, and where their labels are."""

    split: str | Sequence[str] | None = option(
        None,
        Rule("a name, such as 'test'", str | tuple[str, ...], "NAME"),
        "The splits of DATA to read, such as test, val,test or all.",
    )
    labels: str | int | None = option(
        None,
        Rule(
            "a column, a list or a level of folders; give rows and labels together as (x, y)",
            str | StrictInt,
            "COLUMN|FILE|LEVEL",
        ).after(lambda given: str(given) if isinstance(given, Path) else given),
        "Where DATA has its labels: a column or an array, a list of its files (FILE or "
        "FILE:COLUMN), or a level of folders from 1.",
    )
    purpose: Purpose = "all"
    """The rows that the command needs, where `split` does not say."""
    level_in_doubt: int | None = None
    """The level of folders to take for the classes, but only if two levels could be."""

    def to(self, purpose: Purpose) -> "Selection":
        return replace(self, purpose=purpose)

    def absolute(self) -> "Selection":
        """For a process with another working folder. `labels` may begin with a file's path."""
        text = str(self.labels)
        is_file = any(map(isfile, (text, text.rpartition(":")[0])))
        return replace(self, labels=str(Path(text).absolute())) if is_file else self

    def for_other_data(self, purpose: Purpose) -> "Selection":
        """For a second set, such as trusted rows, which need not have the form of the first."""
        level = int(str(self.labels)) if str(self.labels).isdecimal() else None
        return Selection(purpose=purpose, level_in_doubt=level)


EVERY_ROW = Selection()
TRAINING, HELD_OUT = Selection(purpose="training"), Selection(purpose="held out")


def role_of(name: str) -> str | None:
    """Which of train, val, test and fold a name such as seg_train, val2017 or fold_0 means."""
    word = _WORD.search(_words(name))
    return word.lastgroup if word else None


def without_role(name: str) -> str:
    """The rest of a split's name, such as the seg that seg_train and seg_test share."""
    return re.sub(r"[\W\d_]", "", _WORD.sub("", _words(name)))


def find_split_column(
    headings: Sequence[str], read: Callable[[str], list[str]]
) -> tuple[int | None, list[str]]:
    """The place of the column or array that gives each row's split, and those splits.

    `read` gives the values under a heading, and is called only for headings that could be it.
    """
    for place, given in enumerate(headings):
        heading = re.sub(r"[\W_]", "", given.lower())
        flag = re.fullmatch("is(train|val|test)[a-z]*", heading)
        values = read(given) if flag or heading in _SPLIT_HEADINGS + _VAGUE_HEADINGS else []
        counts = Counter(values)
        if not values or (heading in _VAGUE_HEADINGS and not any(map(role_of, counts))):
            continue
        if flag:
            yes, no = flag[1], "test" if flag[1] == "train" else "train"
            values = [yes if v.lower() in ("1", "1.0", "true", "yes") else no for v in values]
        elif heading in ("split", "partition") and _is_celeba_numbering(counts):
            values = [("train", "val", "test")[int(value)] for value in values]
        return place, values
    return None, []


def _is_celeba_numbering(counts: Counter[str]) -> bool:
    """Whether 0, 1 and 2 mean train, val and test. Parts of equal size are rather folds."""
    return counts.keys() <= set("012") and counts["0"] > 1.2 * max(counts["1"], counts["2"])


def choose_splits(sizes: Mapping[str, int], selection: Selection) -> tuple[list[str], list[str]]:
    """The splits to read, and what to tell the user of the choice.

    `sizes` has the number of rows in each split. A nested split has a name like fold_0/train, and
    "" stands for the rows that lie in no split.
    """
    roles = {name: _innermost_role(name) for name in sizes}
    named = [name for name in sizes if name]
    if selection.split:
        words = selection.split.split(",") if isinstance(selection.split, str) else selection.split
        wanted = {name for word in words for name in _splits_named(str(word), roles)}
        chosen, why = [name for name in sizes if name in wanted], ""
    else:
        unwanted = {"training": ("val", "test"), "held out": ("train",), "all": ()}
        chosen = [name for name in sizes if roles[name] not in unwanted[selection.purpose]]
        why = ", as rows that trained the model" * (selection.purpose == "held out")
        why += "; --split chooses others"
    if named and not any(chosen):
        surer = (
            f"All rows lie in {_listed(named, sizes)}. A model is surer of the rows that trained "
            "it, so if these did, give others."
        )
        return list(sizes), [surer] * (selection.purpose == "held out")
    if not (left_out := [name for name in sizes if name not in chosen]):
        return chosen, [f"Read {_listed(chosen, sizes)}."] * (len(named) > 1)
    return chosen, [f"Read {_listed(chosen, sizes)}. Left out {_listed(left_out, sizes)}{why}."]


def _splits_named(word: str, roles: Mapping[str, str | None]) -> list[str]:
    """The splits that a word of `--split` means. val also means valid, or val2017."""
    word = word.strip().strip("/").casefold()
    if word == "all":
        return list(roles)
    found = [name for name in roles if name and f"/{word}/" in f"/{name.casefold()}/"]
    if not found and _WORD.fullmatch(word):
        found = [name for name, role in roles.items() if role == role_of(word)]
    if not found:
        named = ", ".join(name for name in roles if name)
        remedy = (
            f"--split takes all, or some of {named}" if named else "it has none, so omit --split"
        )
        raise InputError(f"the data has no split '{word}'; {remedy}")
    return found


def _innermost_role(split: str) -> str | None:
    roles = [role for role in map(role_of, split.split("/")) if role and role != "fold"]
    return roles[-1] if roles else None


def _words(name: str) -> str:
    """Turn TrainingSet into training_set."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _listed(names: list[str], sizes: Mapping[str, int]) -> str:
    parts = [f"{name or 'the rest'} ({sizes[name]:,})" for name in names[:_SPLITS_TO_NAME]]
    parts += [f"{len(names) - len(parts):,} more"] * (len(names) > len(parts))
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
