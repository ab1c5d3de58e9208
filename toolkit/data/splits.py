"""Choose among the training, validation and test rows of DATA."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...detector.errors import InputError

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
_SPLIT_HEADINGS = ("set", "subset", "dataset", "usage", "phase")
_SPLITS_TO_NAME = 6


@dataclass(frozen=True)
class Selection:
    """Which rows of DATA a command reads, and where their labels are."""

    split: str | Sequence[str] | None = None
    """The value of `--split`."""
    labels: str | int | None = None
    """The value of `--labels`: a column of a list, or a level of folders."""
    purpose: Purpose = "all"
    """The rows that the command needs, where `split` does not say."""
    level_in_doubt: int | None = None
    """The level of folders to take for the classes, but only if two levels could be."""

    def __post_init__(self) -> None:
        if not isinstance(self.split, str | list | tuple | None):
            raise InputError(f"split must be a name, such as 'test', not {self.split!r}")
        if not isinstance(self.labels, str | int | None):
            raise InputError(
                "labels must name a column of a list or a level of folders; "
                "give rows and their labels together, as (x, y)"
            )

    def to(self, purpose: Purpose) -> "Selection":
        return replace(self, purpose=purpose)

    def for_other_data(self, purpose: Purpose) -> "Selection":
        """For a second set, such as trusted rows, which need not have the form of the first."""
        level = int(str(self.labels)) if str(self.labels).isdecimal() else None
        return Selection(purpose=purpose, level_in_doubt=level)


EVERY_ROW = Selection()
TRAINING, HELD_OUT = Selection(purpose="training"), Selection(purpose="held out")


def role_of(name: str) -> str | None:
    """train, val, test or fold, for a name such as seg_train, val2017 or fold_0."""
    word = _WORD.search(_words(name))
    return word.lastgroup if word else None


def without_role(name: str) -> str:
    """What the names of one data set's splits have in common, such as seg."""
    return re.sub(r"[\W\d_]", "", _WORD.sub("", _words(name)))


def splits_in_column(heading: str, values: Sequence[str]) -> list[str] | None:
    """Each row's split, if a column or an array with this heading gives it."""
    heading, counts = re.sub(r"[\W_]", "", heading.lower()), Counter(values)
    names = {value: value for value in counts}
    if flag := re.fullmatch("is(train|val|test)[a-z]*", heading):
        other = "test" if flag[1] == "train" else "train"
        names = {v: flag[1] if v.lower() in ("1", "1.0", "true", "yes") else other for v in counts}
    elif heading in ("split", "partition") and counts.keys() <= set("012"):
        # CelebA's numbering, which others follow. Equal parts are rather folds.
        if counts["0"] > 1.2 * max(counts["1"], counts["2"]):
            names = {"0": "train", "1": "val", "2": "test"}
    elif heading not in ("split", "partition", "fold") and not (
        heading in _SPLIT_HEADINGS and any(map(role_of, counts))
    ):
        return None
    return [names[value] for value in values]


def choose_splits(sizes: Mapping[str, int], selection: Selection) -> tuple[list[str], list[str]]:
    """The splits to read, and what to tell the user of the choice.

    `sizes` has the rows in each. A nested one is named as fold_0/train, and "" is outside any.
    """
    roles = {name: _innermost_role(name) for name in sizes}
    named = [name for name in sizes if name]
    if selection.split:
        words = selection.split.split(",") if isinstance(selection.split, str) else selection.split
        wanted = {name for word in words for name in _called(str(word), roles)}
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


def _called(word: str, roles: Mapping[str, str | None]) -> list[str]:
    """The splits that a word of `--split` means. val also means valid, or val2017."""
    word = word.strip().strip("/").casefold()
    if word == "all":
        return list(roles)
    found = [name for name in roles if name and f"/{word}/" in f"/{name.casefold()}/"]
    if not found and _WORD.fullmatch(word):
        found = [name for name, role in roles.items() if role == role_of(word)]
    if not found:
        named = ", ".join(name for name in roles if name)
        raise InputError(
            f"the data has no split '{word}'; "
            + (
                f"--split takes all, or some of {named}"
                if named
                else "it has none, so omit --split"
            )
        )
    return found


def _innermost_role(split: str) -> str | None:
    roles = [role for role in map(role_of, split.split("/")) if role and role != "fold"]
    return roles[-1] if roles else None


def _words(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _listed(names: list[str], sizes: Mapping[str, int]) -> str:
    parts = [f"{name or 'the rest'} ({sizes[name]:,})" for name in names[:_SPLITS_TO_NAME]]
    parts += [f"{len(names) - len(parts):,} more"] * (len(names) > len(parts))
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
