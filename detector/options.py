"""Declare a command's options once, for the command line, Python and study files alike.

An options class is a frozen dataclass whose fields come from `option`. Making one converts and
checks each value with pydantic, so "8/255" and 0.031 both work. A field may hold another options
class, whose own options then stand beside the rest.

The command line imports every options class as it starts, so their modules import no NumPy.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

from .errors import InputError


class OptionError(InputError):
    """An option has a value that it cannot take. The message begins with the option's name."""


@dataclass(frozen=True)
class Rule:
    """The values that an option takes."""

    wanted: str
    """Completes "it must be", as "a whole number from 1 to 32" does."""
    annotation: Any
    """A type that pydantic can validate."""
    metavar: str
    """What stands for the value in the help."""
    choices: tuple[str, ...] = ()

    def after(self, convert: Callable[[Any], Any]) -> "Rule":
        """The same rule, for values that go through `convert` first."""
        converted: Any = Annotated[self.annotation, pydantic.BeforeValidator(convert)]
        return replace(self, annotation=converted)

    @cached_property
    def adapter(self) -> pydantic.TypeAdapter[Any]:
        return pydantic.TypeAdapter(self.annotation)


FLAG = Rule("True or False", pydantic.StrictBool, "")
NAME = Rule("a name", str, "NAME")
PATH = Rule("a path", Path, "FILE")


def whole(least: int, most: int | None = None) -> Rule:
    span = f"from {least:,} to {most:,}" if most else f"of {least:,} or more"
    limits = pydantic.Field(ge=least, le=most)
    return Rule(f"a whole number {span}", Annotated[int, limits], "N").after(_not_a_flag)


def number(least: float, most: float, hint: str = "", *, above: bool = False) -> Rule:
    """With `above`, `least` itself is not allowed. Text may be a fraction."""
    span = f"above {least:g} and at most {most:g}" if above else f"from {least:g} to {most:g}"
    limits = pydantic.Field(gt=least if above else None, ge=least, le=most, allow_inf_nan=False)
    return Rule(f"a number {span}{hint}", Annotated[float, limits], "N").after(_fraction)


def one_of(names: Iterable[str]) -> Rule:
    known = tuple(names)
    rule = Rule(f"one of {', '.join(known)}", Literal[known], "NAME", known)
    return rule.after(lambda name: name.strip().lower() if isinstance(name, str) else name)


def list_of(rule: Rule, *, least: int = 0, most: int | None = None) -> Rule:
    """Text has commas between its values, and a single value stands for a list of one."""
    count = "one or more values" if least else "values"
    if most:
        count = f"{least} to {most} values" if least else f"at most {most} values"
    limits = pydantic.Field(min_length=least, max_length=most)
    values: Any = Annotated[tuple[rule.annotation, ...], limits]  # type: ignore[name-defined]
    return Rule(
        f"a list of {count}, each {rule.wanted}", values, f"{rule.metavar},...", rule.choices
    ).after(_listed)


def some_of(names: Iterable[str], *, least: int = 0) -> Rule:
    """A name that is given twice counts once."""
    rule = list_of(one_of(names), least=least)
    distinct: Any = Annotated[
        rule.annotation, pydantic.AfterValidator(lambda v: (*dict.fromkeys(v),))
    ]
    return replace(rule, annotation=distinct)


def option(default: Any, rule: Rule, help: str, metavar: str = "", *, repeats: bool = False) -> Any:
    """A field that users can set. One that `repeats` may stand several times on a command line."""
    about = {"rule": rule, "help": help, "metavar": metavar or rule.metavar, "repeats": repeats}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=about)
    return field(default=default, metadata=about)


class Options:
    """The base of every options class. A subclass's `__post_init__` checks what goes together."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if "rule" in each.metadata and value is not each.default:
                object.__setattr__(self, each.name, _validated(each, value))

    @classmethod
    def declared(cls) -> Iterator[Field[Any]]:
        """Every option that users can set, with those of the options classes inside it."""
        for each in fields(cls):
            if inner := _inner(each):
                yield from inner.declared()
            elif "rule" in each.metadata:
                yield each

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """Make one from those of the given values that it declares."""
        own = {f.name: given[f.name] for f in fields(cls) if f.metadata and f.name in given}
        return cls(
            **own, **{f.name: inner.pick(given) for f in fields(cls) if (inner := _inner(f))}
        )


def default_of(declared: Field[Any]) -> Any:
    return {} if declared.default is MISSING else declared.default


def _inner(each: Field[Any]) -> type[Options] | None:
    kind = each.default_factory
    return kind if isinstance(kind, type) and issubclass(kind, Options) else None


def _validated(each: Field[Any], value: Any) -> Any:
    rule: Rule = each.metadata["rule"]
    # A script whose variable is empty has left a number out. An empty name or path is a mistake.
    if each.default is None and isinstance(value, str) and not value and rule.metavar == "N":
        return None
    try:
        return rule.adapter.validate_python(value)
    except pydantic.ValidationError as error:
        cause = error.errors()[0].get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            raise cause from None
        shown = f"{value!r:.80}" if not hasattr(value, "shape") else "an array"
        raise OptionError(f"{each.name} must be {rule.wanted}, not {shown}") from None


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("True and False are not numbers")
    return value


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and "/" in value:
        top, bottom = map(float, value.split("/"))
        return top / bottom if bottom else value
    return _not_a_flag(value)


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, Iterable) else [value]


EPSILON = number(0, 1, ", as a share of the data's range such as 8/255", above=True)
SIZE = number(0, 16, ": a share of the range such as 8/255, or standard deviations", above=True)
"""Of noise or an attack. Only for a table, which has the second unit, may it be over 1."""
SEED = whole(0, 2**32 - 1)
