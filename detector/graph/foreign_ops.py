"""Refuse ops that are neither ONNX's nor onnxruntime's.

A converter that cannot translate an op may leave it in under its own name.
"""

import onnx

from ..errors import InputError
from ..runtime.ops import known_ops
from .index import walk

_MOST_NAMED = 5


def refuse_foreign_ops(graph: onnx.GraphProto) -> None:
    """The model's own functions must be inlined first. Branches and loops are searched too."""
    used = (
        ("" if node.domain == "ai.onnx" else node.domain, node.op_type)
        for outer in graph.node
        for node in walk(outer)
    )
    foreign = [
        f"{op} (domain {domain})" if domain else op
        for domain, op in dict.fromkeys(used)
        if (domain, op) not in known_ops() and not onnx.defs.has(op, domain)
    ]
    if not foreign:
        return
    names = ", ".join(foreign[:_MOST_NAMED])
    if len(foreign) > _MOST_NAMED:
        names += f" and {len(foreign) - _MOST_NAMED} more"
    what, them = ("is not an ONNX op", "it") if len(foreign) == 1 else ("are not ONNX ops", "them")
    raise InputError(
        f"the model uses {names}, which {what}, so onnxruntime cannot run it; export the model "
        f"without {them}: in inference mode, with no augmentation layers or custom ops"
    )
