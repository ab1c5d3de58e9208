"""Tell which folders of a data set are splits, and which are classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ....detector.errors import InputError
from ..splits import role_of, without_role

Folder = tuple[str, ...]
Tree = Counter[Folder]
"""The number of files in each folder, by its path from the tree's root."""

# Such a folder may be a class, or only a part of the download.
_PART = re.compile(r"(part|set|group|disk|archive)[\W_]?[0-9]+", re.IGNORECASE)
_FEW_FOLDERS, _NEARLY_ALL = 4, 0.8
_CLASS_SIZE = 20
_NAMES_TO_SHOW = 4


@dataclass(frozen=True)
class Layout:
    """Each list has one entry for each file, which is "" where it has no split or class."""

    splits: list[str]
    labels: list[str]
    doubt: str = ""
    """Both readings, where two levels of folders could be the classes."""


def layout_of(paths: Sequence[str], level: int | None = None) -> Layout:
    """`level` counts from 1, and says which folders are the classes."""
    folders = [tuple(path.split("/")[:-1]) for path in paths]
    tree = Counter(folders)
    if level is not None and not 1 <= level <= (deepest := max(map(len, tree), default=0)):
        raise InputError(f"--labels is a level of folders, and the data has {deepest}, not {level}")
    marks = _split_levels(tree, 0, level and level - 1, inside=False)
    splits = {folder: "/".join(folder[at] for at in marks[folder]) for folder in tree}
    if level is None:
        labels, doubt = _classes(tree, marks, splits)
    else:
        labels, doubt = {folder: "".join(folder[level - 1 : level]) for folder in tree}, ""
    return Layout([splits[folder] for folder in folders], [labels[f] for f in folders], doubt)


def _split_levels(
    tree: Tree, depth: int, class_depth: int | None, *, inside: bool
) -> dict[Folder, tuple[int, ...]]:
    """For each folder, the places in its path that name a split."""
    children = _children(tree)
    # Within a split, a lone folder named train is a class or a wrapper.
    here = depth != class_depth and not (inside and len(children) == 1) and _are_splits(children)
    marks: dict[Folder, tuple[int, ...]] = {(): ()}
    for name, child in children.items():
        below = _split_levels(child, depth + 1, class_depth, inside=inside or here)
        marks |= {(name, *folder): (depth,) * here + below[folder] for folder in child}
    return marks


def _are_splits(children: dict[str, Tree]) -> bool:
    """One name is no proof: train is a class of CIFAR-100, and valid may lie beside invalid."""
    named = {name: role for name in children if (role := role_of(name))}
    if not named or len(children) == 1:
        return bool(named)
    most = 2 * len(named) > len(children)
    if any(_branches(children[name]) for name in named):
        numbered = len(named) == len(children) and len(set(map(without_role, named))) == 1
        several = len(set(named.values())) > 1
        return numbered or (several and (most or len(children) <= _FEW_FOLDERS))
    # Folders of plain files are splits only if nothing but their role tells them apart.
    stems = Counter(stem for stem, _ in {(without_role(n), role) for n, role in named.items()})
    folds = all("fold" in name.lower() for name in named)
    return most and (max(stems.values()) > 1 or folds)


def _classes(
    tree: Tree, marks: dict[Folder, tuple[int, ...]], splits: dict[Folder, str]
) -> tuple[dict[Folder, str], str]:
    """Within each split, the classes are the first folders in which the paths differ."""
    rest = {f: tuple(n for at, n in enumerate(f) if at not in marks[f]) for f in tree}
    by_split: dict[str, Tree] = defaultdict(Counter)
    for folder, count in tree.items():
        by_split[splits[folder]][rest[folder]] += count
    forks = {split: _first_fork(own) for split, own in by_split.items()}
    if not (forked := [split for split, (_, children) in forks.items() if children]):
        return dict.fromkeys(tree, ""), ""
    main = max(forked, key=lambda split: by_split[split].total())
    main_depth, classes = forks[main]

    def label(folder: Folder) -> str:
        """A split with one class has no fork, so its class is known by name."""
        path, (depth, children) = rest[folder], forks[splits[folder]]
        own = "".join(path[depth : depth + 1]) if children else ""
        if splits[folder] == main or own in classes:
            return own
        return next((name for name in path if name in classes), own)

    labels = {folder: label(folder) for folder in tree}
    if not (lower := _lower_classes(classes)):
        return labels, ""
    upper = max(lower, key=lambda name: classes[name].total())
    lower_depth = main_depth + 1 + _first_fork(classes[upper])[0]
    example = max((f for f in tree if splits[f] == main and labels[f] == upper), key=len)
    levels = [at + 1 for at in range(len(example)) if at not in marks[example]]
    first, second = levels[main_depth], levels[lower_depth]
    return labels, (
        f"The classes could be the folders at level {first} ({_some(classes)}) or those at level "
        f"{second} ({_some(name for names in lower.values() for name in names)}). "
        f"Say which with --labels {first} or --labels {second}."
    )


def _lower_classes(upper: dict[str, Tree]) -> dict[str, dict[str, Tree]]:
    """The folders within each of `upper`, if those could just as well be the classes.

    Small subfolders that belong to one class each, such as a speaker's takes, raise no doubt.
    """
    lower = {name: found for name, tree in upper.items() if (found := _first_fork(tree)[1])}
    total = sum(tree.total() for tree in upper.values())
    uses = Counter(name for found in lower.values() for name in found)
    shared = sum(t.total() for found in lower.values() for n, t in found.items() if uses[n] > 1)
    large = sum(
        n for found in lower.values() for t in found.values() if (n := t.total()) >= _CLASS_SIZE
    )
    like_a_split = any(role_of(name) for name in lower) and len(upper) <= _FEW_FOLDERS
    parts = all(map(_PART.fullmatch, lower))
    dominant = any(upper[name].total() > _NEARLY_ALL * total for name in lower)
    return lower if 2 * max(shared, large) > total or like_a_split or parts or dominant else {}


def _first_fork(tree: Tree) -> tuple[int, dict[str, Tree]]:
    """How many lone folders wrap the tree, and the folders within them."""
    depth = 0
    while len(children := _children(tree)) == 1:
        (tree,), depth = children.values(), depth + 1
    return depth, children


def _branches(tree: Tree) -> bool:
    return bool(_first_fork(tree)[1])


def _children(tree: Tree) -> dict[str, Tree]:
    children: dict[str, Tree] = defaultdict(Counter)
    for folder, count in tree.items():
        if folder:
            children[folder[0]][folder[1:]] = count
    return dict(children)


def _some(names: Iterable[str]) -> str:
    found = sorted(set(names))
    return ", ".join(found[:_NAMES_TO_SHOW]) + ", ..." * (len(found) > _NAMES_TO_SHOW)
