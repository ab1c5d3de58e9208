"""Give a command the options that its options classes declare, and share a few arguments."""

import inspect
import os
from collections.abc import Callable, Collection
from dataclasses import Field
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ...detector.errors import InputError
from ...detector.options import FLAG, OptionError, Options, default_of
from ...toolkit.options import DATA_FORMS

BundleArgument = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle from nccr fit.")]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX classifier.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def data_argument(what: str) -> Any:
    return typer.Argument(metavar="DATA", help=f"{what}: {DATA_FORMS}.")


def with_options(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Expand each parameter that is an options class into the options that it declares.

    The command gets the class, made of the values that the user gave. `without` names the options
    that mean nothing to this command.
    """
    signature = inspect.signature(command)
    classes = {
        name: own.annotation
        for name, own in signature.parameters.items()
        if isinstance(own.annotation, type) and issubclass(own.annotation, Options)
    }
    undoes = any(each.name == "like" for kind in classes.values() for each in kind.declared())

    @wraps(command)
    def run(**given: Any) -> None:
        if str(given.get("threads")).isdecimal():  # torch and NumPy read this as they are imported.
            os.environ["OMP_NUM_THREADS"] = given["threads"]
        chosen = {name: value for name, value in given.items() if value is not None}
        try:
            made = {name: kind.pick(chosen) for name, kind in classes.items()}
        except OptionError as error:
            name, rest = str(error).split(" ", 1)
            raise InputError(f"{_flag(name)} {rest}") from error
        command(
            **{name: made[name] if name in made else given[name] for name in signature.parameters}
        )

    parameters = []
    for name, own in signature.parameters.items():
        if name in classes:
            parameters += [
                _parameter(f, undoes=undoes)
                for f in classes[name].declared()
                if f.name not in without
            ]
        else:
            parameters.append(own.replace(kind=own.KEYWORD_ONLY))
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parameter(declared: Field[Any], *, undoes: bool) -> inspect.Parameter:
    """Typer hands over text, or None for an option that was left out. The class converts it.

    With `undoes`, every flag has a negative form, to turn off what `--like` turns on.
    """
    about, default, flag = declared.metadata, default_of(declared), _flag(declared.name)
    rule, help = about["rule"], about["help"]
    if rule.choices:
        help, mark, rest = help.partition(" [default")
        help += f" Choices: {', '.join(rule.choices)}.{mark}{rest}"
    kind: Any
    if rule is FLAG:
        flag += f"/--no-{flag[2:]}" * (default or undoes)
        option, kind = typer.Option(flag, help=help, show_default=False), bool | None
    else:
        if default not in (None, (), {}):
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            help += f" [default: {shown}]"
        option = typer.Option(flag, metavar=about["metavar"], help=help, show_default=False)
        kind = (list[str] if about["repeats"] else str) | None
    annotation = Annotated[kind, option]
    return inspect.Parameter(
        declared.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
