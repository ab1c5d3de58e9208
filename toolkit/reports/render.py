"""Fill a template of this folder. Every value is escaped."""

from typing import Any

import jinja2


def render(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["rate"] = lambda rate: f"{100 * float(rate):g}%"
    environment.filters["count"] = "{:,}".format
    return environment.get_template(template).render(values).encode(errors="backslashreplace")
