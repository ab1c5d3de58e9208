"""What a path asks for, as Triton, KServe and MLServer lay their paths out."""

import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

_MODEL = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?(?:/(.+))?")
_LOAD = re.compile(r"/v2/repository(?:/[^/]+)?/models/([^/]+)/load")
_RUNS_NO_MODEL = re.compile(
    r"/v2/(repository(/[^/]+)?/(index|models/[^/]+/unload)|logging|trace/setting"
    r"|(system|cuda)sharedmemory(/region/[^/]+)?/(status|register|unregister))"
)
_MISREAD = re.compile(r"[/\\%;?#\x00-\x1f]|^\.*$")
"""A part of a path that another server may read as something else, such as `..` or `a%2Fb`."""


class HttpRoute(NamedTuple):
    """`action` is the rest of a model's path, such as "infer" or "config"."""

    kind: Literal["model", "load", "management", "other"]
    model: str = ""
    version: str = ""
    action: str = ""
    is_plain: bool = True
    """Whether every server takes the path to name the same thing."""


def route_of(raw_path: str) -> HttpRoute:
    is_plain = not any(_MISREAD.search(unquote(part)) for part in raw_path.split("/")[1:])
    if match := _MODEL.fullmatch(raw_path):
        model, version, action = (unquote(part) for part in match.groups(""))
        kind: Literal["management", "model"] = (
            "management" if action == "trace/setting" else "model"
        )
        return HttpRoute(kind, model, version, action, is_plain)
    if match := _LOAD.fullmatch(raw_path):
        return HttpRoute("load", unquote(match[1]), is_plain=is_plain)
    is_known = _RUNS_NO_MODEL.fullmatch(raw_path)
    return HttpRoute("management" if is_known else "other", is_plain=is_plain)
