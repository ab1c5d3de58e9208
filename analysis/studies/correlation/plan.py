"""Read a study's TOML file. Paths in it are relative to the file."""

import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from ....detector.errors import InputError
from ....detector.preprocessing.options import Preprocessing
from ..common import checks
from ..common.context import ReadOptions
from ..coverage.options import CoverageOptions
from ..retraining.options import LEAST_ROWS, RetrainOptions
from ..robustness.options import MOST_MODELS, RobustnessOptions
from .lenets import LENETS
from .statistics import LEAST_POINTS

EXAMPLE = Path(__file__).with_name("example.toml")
MAX_PLAN_BYTES = 2**20

_T = TypeVar("_T")
_Table = dict[str, Any]
_TOP = ("seed", "epsilon", "suites", "data", "robustness", "coverage", "model", "retraining")
_DIGITS = "digits"


@dataclass(frozen=True)
class NaturalModel:
    """A natural model: a file, or a network to train."""

    name: str
    path: Path | None = None
    network: str | None = None
    rows: int = 20_000
    epochs: int = 5

    def __post_init__(self) -> None:
        if (self.path is None) == (self.network is None):
            raise InputError("give either a path or a network")
        if self.network is not None:
            checks.one_of("network", self.network, LENETS)
        checks.whole("rows", self.rows, LEAST_ROWS, 10_000_000)
        checks.whole("epochs", self.epochs, 1, 1000)


@dataclass(frozen=True)
class Plan:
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
        _only(top, _TOP)
        seed, suites = top.get("seed", 0), top.get("suites", 10)
        checks.whole("seed", seed, 0, 2**32 - 1)
        checks.whole("suites", suites, LEAST_POINTS + 1, 100)
        checks.radius(epsilon := _fraction(top.get("epsilon")))
        with _place("[data]"):
            data, reading = _data(_table(top, "data"), path.parent)
        with _place("[robustness]"):
            given = _table(top, "robustness")
            _only(given, ("rows", "attacks", "clever_rows"))
            measuring = RobustnessOptions(**{"attacks": ["pgd"], **given}, epsilon=epsilon)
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
    return Plan(seed, suites, data, reading, measuring, criteria, [*members.values()], retrainings)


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
        wide = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
        return tomllib.loads(raw.decode("utf-16" if wide else "utf-8-sig"))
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


def _filled(kind: type[_T], table: _Table) -> _T:
    _only(table, [field.name for field in fields(kind)])  # type: ignore[arg-type]
    return kind(**table)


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
    """A family wants every member trained, however it turns out."""
    defaults = {"target": 1, "max_drop": 1, "rounds": 1}
    return _filled(RetrainOptions, defaults | table | {"epsilon": _fraction(table.get("epsilon"))})


def _data(table: _Table, folder: Path) -> tuple[tuple[Path, Path] | None, ReadOptions]:
    converting = [field.name for field in fields(Preprocessing)]
    _only(table, ["train", "test", "builtin", "classes", "output", *converting])
    lists = {"size", "mean", "std"}
    given = {k: [v] if k in lists and not isinstance(v, list) else v for k, v in table.items()}
    classes, output = table.get("classes", []), table.get("output")
    if not isinstance(classes, list) or not all(isinstance(name, str) for name in classes):
        raise InputError("classes must be a list of names, in the model's order")
    if not isinstance(output, str | None) or not isinstance(table.get("bgr", False), bool):
        raise InputError("output must be a name, and bgr true or false")
    if given.get("preprocessor", "none") != "none":
        given["preprocessor"] = str(_path(table, "preprocessor", folder))
    reading = ReadOptions(
        Preprocessing.from_json({k: given[k] for k in converting if k in given}), classes, output
    )
    if "builtin" not in table:
        return (_path(table, "train", folder), _path(table, "test", folder)), reading
    checks.one_of("builtin", table["builtin"], [_DIGITS])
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


def _fraction(value: Any) -> Any:
    """TOML has no 8/255, so it may be given as text."""
    if isinstance(value, str) and "e" not in value.lower():
        with suppress(ValueError, ArithmeticError):
            return float(Fraction(value.replace(" ", "")))
    return value
