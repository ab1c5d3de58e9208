"""A command whose options can also come from `NCCR_*` variables."""

import difflib
import os
import re
from typing import Any

from typer.core import TyperCommand

from ...detector.errors import InputError
from .console import warn

_PREFIX = "NCCR_"
# Kubernetes gives each pod such variables for a Service whose name begins with nccr.
_SERVICE_LINK = re.compile(r"SERVICE_(HOST|PORT)|PORT_[0-9]+_(TCP|UDP|SCTP)")
_GUARDS_ACCESS = re.compile(r"TOKEN|TLS|SSL|CERT|AUTH")
_GUARDS_ANSWERS = ("NCCR_MODE", "NCCR_ON_ERROR", "NCCR_EXPOSE", "NCCR_UPSTREAM")
"""Left empty by a template, each would quietly become a default that guards less."""


class EnvironmentCommand(TyperCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for parameter in self.params:
            parameter.envvar = f"{_PREFIX}{parameter.name}".upper()

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = [str(parameter.envvar) for parameter in self.params]
        for name, value in sorted(os.environ.items()):
            if not name.startswith(_PREFIX) or _SERVICE_LINK.search(name):
                continue
            if name.endswith("_PORT") and value.startswith(("tcp://", "udp://")):
                del os.environ[name]
            elif name not in known:
                _complain(name, known)
            elif not value and (_GUARDS_ACCESS.search(name) or name in _GUARDS_ANSWERS):
                raise InputError(f"{name} is set but empty; give it a value, or unset it")
        return super().parse_args(ctx, args)


def _complain(name: str, known: list[str]) -> None:
    """A slip in a name that guards the port or the answers must not leave them unguarded."""
    near = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    message = f"{name} is not a setting" + (f"; did you mean {near[0]}?" if near else "")
    meant_to_guard = bool(near) and near[0] in _GUARDS_ANSWERS and near[0] not in os.environ
    if _GUARDS_ACCESS.search(name) or meant_to_guard:
        raise InputError(message)
    warn(message)
