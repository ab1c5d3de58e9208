"""Let the public functions take their commands' options as keywords."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from .detector.errors import InputError
from .detector.options import Options, default_of

PathLike = str | os.PathLike[str]
_F = TypeVar("_F", bound=Callable[..., Any])


def takes(*classes: type[Options]) -> Callable[[_F], _F]:
    """Make a function's `**options` those that these classes declare, for `help` and for errors."""

    def decorate(function: _F) -> _F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        own += [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=default_of(each))
            for kind in classes
            for each in kind.declared()
            if each.name not in signature.parameters
        ]
        whole = signature.replace(parameters=own)

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            whole.bind(*arguments, **keywords)
            return function(*arguments, **keywords)

        checked.__signature__ = whole  # type: ignore[attr-defined]
        return cast(_F, checked)

    return decorate


def path_of(name: str, given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(given).__name__}")
    return Path(given)


def optional_path(name: str, given: object) -> Path | None:
    return None if given is None else path_of(name, given)


def issue_warnings(texts: Iterable[str], *, depth: int = 0) -> None:
    """As Python warnings, at the line that called a public function `depth` calls above this."""
    for text in texts:
        warnings.warn(text, stacklevel=4 + depth)
