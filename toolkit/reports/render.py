"""Build a page from a template of this folder.

A template extends base.html, which has the style sheet, and may import macros.html, which has the
parts that pages share. The filters `percent`, `rate` and `count` format numbers.
"""

from functools import cache
from typing import Any

import jinja2

from ... import __version__
from ..shares import FEWEST_FOR_A_SHARE


def render(template: str, **values: Any) -> bytes:
    """`fill` for a template that may call functions that draw plots."""
    from .images import house_style  # Matplotlib is slow to import.

    with house_style():
        return fill(template, **values)


def fill(template: str, **values: Any) -> bytes:
    """Every value is escaped, since labels and file names come from the data."""
    return _environment().get_template(template).render(values).encode(errors="backslashreplace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, fewest=FEWEST_FOR_A_SHARE)
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["rate"] = lambda rate: f"{100 * float(rate):g}%"
    environment.filters["count"] = "{:,}".format
    return environment
