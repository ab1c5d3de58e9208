"""Tell which folders of a data set are splits, and which are classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ....detector.errors import InputError
from ...lists import first_few
from ..splits import role_of, without_role

Folder = tuple[str, ...]
Tree = Counter[Folder]
"""The number of files in each folder, by its path from the tree's root."""

_PART = re.compile(r"(part|set|group|disk|archive)[\W_]?[0-9]+", re.IGNORECASE)
"""A folder with such a name may be a class, or only a part of the download."""
_FEW_FOLDERS = 4
"""A level with no more folders than this could be made of splits, whatever some are called."""
_CLASS_SIZE = 20
"""A subfolder with this many files could be a class of its own."""
_NEARLY_ALL = 0.8
"""A folder with this share of the files could be the whole data set, beside a few extras."""


@dataclass(frozen=True)
class FolderLayout:
    """The split and the class of each file, as its folders give them. "" stands for none."""

    splits: list[str]
    labels: list[str]
    doubt: str = ""
    """A message with both readings, if two levels of folders could be the classes."""


def layout_of(paths: Sequence[str], level: int | None = None) -> FolderLayout:
    """`level` says which folder of each path is its class, counting from 1."""
    folders = [tuple(path.split("/")[:-1]) for path in paths]
    tree = Counter(folders)
    if level is not None and not 1 <= level <= (deepest := max(map(len, tree), default=0)):
        raise InputError(f"--labels is a level of folders, and the data has {deepest}, not {level}")
    split_at = _split_levels(tree, 0, level and level - 1, inside=False)
    splits = {folder: "/".join(folder[at] for at in split_at[folder]) for folder in tree}
    if level is None:
        labels, doubt = _classes(tree, split_at, splits)
    else:
        labels, doubt = {folder: "".join(folder[level - 1 : level]) for folder in tree}, ""
    return FolderLayout([splits[f] for f in folders], [labels[f] for f in folders], doubt)


def _split_levels(
    tree: Tree, depth: int, class_depth: int | None, *, inside: bool
) -> dict[Folder, tuple[int, ...]]:
    """For each folder, the levels of its path that name a split. `inside` is true within one."""
    children = _children(tree)
    # Within a split, a lone folder named train is a class or a wrapper.
    here = depth != class_depth and not (inside and len(children) == 1) and _are_splits(children)
    split_at: dict[Folder, tuple[int, ...]] = {(): ()}
    for name, child in children.items():
        below = _split_levels(child, depth + 1, class_depth, inside=inside or here)
        split_at |= {(name, *folder): (depth,) * here + below[folder] for folder in child}
    return split_at


def _are_splits(children: dict[str, Tree]) -> bool:
    """Whether these sibling folders are splits.

    One name is no proof: train is a class of CIFAR-100, and valid may lie beside invalid.
    """
    named = {name: role for name in children if (role := role_of(name))}
    if not named or len(children) == 1:
        return bool(named)
    most = 2 * len(named) > len(children)
    if any(_first_fork(children[name])[1] for name in named):
        numbered = len(named) == len(children) and len(set(map(without_role, named))) == 1
        several = len(set(named.values())) > 1
        return numbered or (several and (most or len(children) <= _FEW_FOLDERS))
    # Folders of plain files are splits only if nothing but their role tells them apart.
    stems = Counter(stem for stem, _ in {(without_role(n), role) for n, role in named.items()})
    folds = all("fold" in name.lower() for name in named)
    return most and (max(stems.values()) > 1 or folds)


def _classes(
    tree: Tree, split_at: dict[Folder, tuple[int, ...]], splits: dict[Folder, str]
) -> tuple[dict[Folder, str], str]:
    """Each folder's class, and any doubt. A split's classes are where its paths first differ."""
    rest = {f: tuple(n for at, n in enumerate(f) if at not in split_at[f]) for f in tree}
    by_split: dict[str, Tree] = defaultdict(Counter)
    for folder, count in tree.items():
        by_split[splits[folder]][rest[folder]] += count
    forks = {split: _first_fork(own) for split, own in by_split.items()}
    if not (forked := [split for split, (_, children) in forks.items() if children]):
        return dict.fromkeys(tree, ""), ""
    main = max(forked, key=lambda split: by_split[split].total())
    main_depth, classes = forks[main]

    def label(folder: Folder) -> str:
        """In a split with one class no paths differ, so the main split's class names are sought."""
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
    levels = [at + 1 for at in range(len(example)) if at not in split_at[example]]
    first, second = levels[main_depth], levels[lower_depth]
    inner = sorted({name for names in lower.values() for name in names})
    return labels, (
        f"The classes could be the folders at level {first} ({first_few(sorted(classes), 4)}) "
        f"or those at level {second} ({first_few(inner, 4)}). "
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
    """Go down while there is only one subfolder. Return the depth, and the subfolders there."""
    depth = 0
    while len(children := _children(tree)) == 1:
        (tree,), depth = children.values(), depth + 1
    return depth, children


def _children(tree: Tree) -> dict[str, Tree]:
    children: dict[str, Tree] = defaultdict(Counter)
    for folder, count in tree.items():
        if folder:
            children[folder[0]][folder[1:]] = count
    return dict(children)
