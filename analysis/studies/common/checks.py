"""Check a setting, whether it came from a flag, from Python or from a TOML file."""

from collections.abc import Collection
from numbers import Integral, Real

from ....detector.errors import InputError


def whole(name: str, value: object, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def number(name: str, value: object, most: float, *, zero: bool = False, hint: str = "") -> None:
    real = float(value) if isinstance(value, Real) and not isinstance(value, bool) else -1.0
    if not (0 < real <= most or (zero and real == 0)):
        span = f"from 0 to {most:g}" if zero else f"above 0 and at most {most:g}"
        raise InputError(f"{name} must be a number {span}{hint}, not {value!r}")


def radius(value: object) -> None:
    if value is not None:
        hint = ", as a share of the data's range such as 8/255"
        number("epsilon", value, 1, hint=" and not text" if isinstance(value, str) else hint)


def one_of(name: str, value: object, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise InputError(f"{name} must be one of {', '.join(known)}, not {value!r}")


def some_of(name: str, values: object, known: Collection[str]) -> None:
    if not isinstance(values, list | tuple):
        raise InputError(f"{name} must be a list of names from {', '.join(known)}, not {values!r}")
    for value in values:
        one_of(f"each of {name}", value, known)
        if values.count(value) > 1:
            raise InputError(f"{name} has {value!r} twice")
