"""Draw the first few requests of each kind, with their verdicts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..detector.files import atomic_write
from ..detector.tensors import Array
from .traffic import Traffic

_COLUMNS, _SIDE, _GAP, _CAPTION = 8, 112, 14, 42
_LEFT, _TOP = 170, 56
_INK, _FLAGGED, _MISSED = "#222222", "#0b62b0", "#c8321e"


def draw_examples(path: Path, traffic: Sequence[Traffic], reasons: Sequence[Array]) -> None:
    """`traffic` begins with the clean requests."""
    height = _SIDE + _CAPTION + _GAP
    page = Image.new(
        "RGB", (_LEFT + _COLUMNS * (_SIDE + _GAP), _TOP + len(traffic) * height), "white"
    )
    pen = ImageDraw.Draw(page)
    large, small = ImageFont.load_default(18), ImageFont.load_default(13)
    title = f"The first {_COLUMNS} requests of each kind. Blue: attack caught. Red: nccr was wrong."
    pen.text((_GAP, _GAP), title, _INK, large)
    for row, (sent, why) in enumerate(zip(traffic, reasons, strict=True)):
        top = _TOP + row * height
        pen.text((_GAP, top + _SIDE // 2), sent.name, _INK, large, anchor="lm")
        for column, digit in enumerate(sent.x[:_COLUMNS]):
            left = _LEFT + column * (_SIDE + _GAP)
            tile = Image.fromarray((digit[0] * 255).round().astype(np.uint8))
            page.paste(tile.resize((_SIDE, _SIDE), Image.Resampling.NEAREST), (left, top))
            reason, hostile = str(why[column]), row > 0
            colour = _MISSED if bool(reason) != hostile else _FLAGGED if reason else _INK
            pen.rectangle((left - 3, top - 3, left + _SIDE + 2, top + _SIDE + 2), None, colour, 3)
            reading = f"{sent.labels[column]} read as {sent.predictions[column]}"
            pen.text((left, top + _SIDE + 6), reading, _INK, small)
            pen.text((left, top + _SIDE + 22), reason or "not flagged", colour, small)
    with atomic_write(path) as file:
        page.save(file, "PNG")
