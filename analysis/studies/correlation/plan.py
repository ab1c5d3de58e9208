"""Read a study's TOML file. Paths in it are relative to the file."""

import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from ....detector.errors import InputError
from ....detector.options import EPSILON, NAME, PATH, SEED, Options, one_of, option, whole
from ..options import (
    EPOCHS,
    MOST_MODELS,
    TRAINING_ROWS,
    CoverageOptions,
    ReadOptions,
    RetrainOptions,
    RobustnessOptions,
)
from .lenets import LENETS
from .statistics import LEAST_POINTS

EXAMPLE = Path(__file__).with_name("example.toml")
MAX_PLAN_BYTES = 2**20

_T = TypeVar("_T")
_O = TypeVar("_O", bound=Options)
_Table = dict[str, Any]
_HEADINGS = ("data", "robustness", "coverage", "model", "retraining")


@dataclass(frozen=True)
class NaturalModel(Options):
    """A model that has had no robust training: a file, or a network to train."""

    name: str = option("", NAME, "What the report calls it.")
    path: Path | None = option(None, PATH, "An ONNX file.")
    network: str | None = option(None, one_of(LENETS), "An architecture to train.")
    rows: int = option(20_000, TRAINING_ROWS, "The most rows to train it on.")
    epochs: int = option(5, EPOCHS, "How long to train it.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.path is None) == (self.network is None):
            raise InputError("give either a path or a network")


@dataclass(frozen=True)
class _TopLevel(Options):
    seed: int = option(0, SEED, "Draws everything.")
    suites: int = option(10, whole(LEAST_POINTS + 1, 100), "The test suites for each model.")
    epsilon: float | None = option(None, EPSILON, "The attacks' radius.")


@dataclass(frozen=True)
class Plan:
    """All that a study's file asks for."""

    seed: int
    suites: int
    data: tuple[Path, Path] | None
    """The training and the test data, or None for the digits that come with the train extra."""
    reading: ReadOptions
    measuring: RobustnessOptions
    criteria: CoverageOptions
    members: list[NaturalModel]
    retrainings: dict[str, RetrainOptions]

    @property
    def inputs(self) -> list[Path]:
        return [*(self.data or ()), *(member.path for member in self.members if member.path)]


def read_plan(path: Path) -> Plan:
    with _place(str(path)):
        top = _parse(path)
        own = _filled(_TopLevel, top, beside=_HEADINGS)
        with _place("[data]"):
            data, reading = _data(_table(top, "data"), path.parent)
        with _place("[robustness]"):
            given = _table(top, "robustness")
            _only(given, ("rows", "attacks", "clever_rows"))
            measuring = RobustnessOptions(**{"attacks": ["pgd"], **given}, epsilon=own.epsilon)
        with _place("[coverage]"):
            criteria = _filled(CoverageOptions, _table(top, "coverage"))
        members = _each(top, "model", lambda name, table: _member(name, table, path.parent))
        retrainings = _each(top, "retraining", lambda _, table: _retraining(table))
        count = len(members) * (1 + len(retrainings))
        if not LEAST_POINTS <= count <= MOST_MODELS:
            raise InputError(
                f"a correlation needs {LEAST_POINTS} to {MOST_MODELS} models, and each [[model]] "
                f"with each [[retraining]] comes to {count:,}"
            )
    return Plan(
        own.seed, own.suites, data, reading, measuring, criteria, [*members.values()], retrainings
    )


@contextmanager
def _place(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _parse(path: Path) -> _Table:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_PLAN_BYTES + 1)
        if len(raw) > MAX_PLAN_BYTES:
            raise InputError(f"a study's file may hold {MAX_PLAN_BYTES // 2**20} MiB at most")
        return tomllib.loads(raw.decode("utf-8-sig"))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text; give a TOML file, saved as UTF-8") from error
    except (ValueError, RecursionError) as error:
        hint = 'text, and a fraction such as "8/255", go in quotes'
        raise InputError(f"it is not valid TOML: {error}; {hint}") from error


def _only(table: _Table, known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            near = get_close_matches(key.lower(), known, 1)
            hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(known)}"
            raise InputError(f"there is no setting {key!r} here; {hint}")


def _table(top: _Table, name: str) -> _Table:
    table = top.get(name, {})
    if not isinstance(table, dict):
        raise InputError(f"write it once, as a table under the heading [{name}]")
    return table


def _filled(kind: type[_O], table: _Table, beside: Collection[str] = ()) -> _O:
    """`beside` are the table's other keys."""
    _only(table, [*(each.name for each in kind.declared()), *beside])
    return kind.pick(table)


def _each(top: _Table, heading: str, read: Callable[[str, _Table], _T]) -> dict[str, _T]:
    tables, found = top.get(heading, []), {}
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"write each {heading} under a heading of its own, [[{heading}]]")
    for number, table in enumerate(tables, 1):
        with _place(f"[[{heading}]] {number}"):
            name = table.pop("name", None)
            if not isinstance(name, str) or not 0 < len(name.strip()) <= 100 or "+" in name:
                raise InputError("it needs a name: text of up to 100 letters, without a +")
            if name in found:
                raise InputError(f"the name {name!r} is taken by an earlier one")
            found[name] = read(name, table)
    return found


def _member(name: str, table: _Table, folder: Path) -> NaturalModel:
    if "path" in table:
        if unused := table.keys() & {"rows", "epochs"}:
            raise InputError(f"{min(unused)} is for a network, and a path is not trained")
        table["path"] = _path(table, "path", folder)
    return _filled(NaturalModel, {"name": name, **table})


def _retraining(table: _Table) -> RetrainOptions:
    """By default it never stops early, since a family needs every member however it turns out."""
    defaults = {"target": 1, "max_drop": 1, "rounds": 1}
    return _filled(RetrainOptions, defaults | table)


def _data(table: _Table, folder: Path) -> tuple[tuple[Path, Path] | None, ReadOptions]:
    if table.get("preprocessor", "none") != "none":
        table["preprocessor"] = _path(table, "preprocessor", folder)
    if not isinstance(table.get("classes", []), list):
        raise InputError("classes must be a list of names, in the model's order")
    reading = _filled(ReadOptions, table, beside=("train", "test", "builtin"))
    if "builtin" not in table:
        return (_path(table, "train", folder), _path(table, "test", folder)), reading
    if table["builtin"] != "digits":
        raise InputError(f'builtin must be "digits", not {table["builtin"]!r}')
    if table.keys() & {"train", "test"}:
        raise InputError("give either builtin, or train and test")
    return None, reading


def _path(table: Mapping[str, object], key: str, folder: Path) -> Path:
    text = table.get(key)
    if not isinstance(text, str) or not text:
        raise InputError(f'{key} must be a path in quotes, such as {key} = "data/{key}"')
    with suppress(OSError, ValueError, RuntimeError):
        if (path := folder / Path(text).expanduser()).exists():
            return path
    raise InputError(f"there is no {text!r}; {key} is relative to the study's file")
