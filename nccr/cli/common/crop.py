"""A command on which `--crop` may stand without a value, which Typer cannot declare."""

import re
from typing import Any

from typer.core import TyperCommand

_VALUE = re.compile(r"none|-?[0-9.,/%]*[0-9][0-9.,/%]*", re.IGNORECASE)


class CropCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--crop=1" if word == "--crop" and not _VALUE.fullmatch(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)
