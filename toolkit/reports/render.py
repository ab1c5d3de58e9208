"""Build a page from a template of this folder.

A template extends base.html, which has the style sheet, and may import macros.html, which has the
parts that pages share. The filters `percent`, `rate` and `count` format numbers.
"""

from typing import Any

import jinja2

from ... import __version__
from ..shares import FEWEST_FOR_A_SHARE
from .images import house_style


def render(template: str, **values: Any) -> bytes:
    """Fill the template. Every value is escaped, since labels and file names come from the data."""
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
    with house_style():  # A template may call functions that draw plots.
        page = environment.get_template(template).render(values)
    return page.encode(errors="backslashreplace")
