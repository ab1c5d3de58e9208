"""Does the upstream serve the model that the bundle holds? If not, its verdicts mean little."""

import numpy as np

from ..detector.probe.anatomy import Anatomy
from ..detector.result import Result
from ..detector.tensors import Array
from .protocol.messages import Message
from .protocol.outputs import read_output

_TOLERANCE = 0.05
"""For an output that is one score, and so has no winner to compare."""


def differing_rows(response: Message, result: Result, anatomy: Anatomy) -> int | None:
    """How many rows the upstream gives another class. None if its answer does not show that."""
    names = [tensor.name for tensor in response.outputs]
    if anatomy.class_output in names:
        position = names.index(anatomy.class_output)
    elif len(names) == 1 and names[0] not in anatomy.output_names:
        position = 0
    else:
        return None
    theirs, ours = read_output(response, position), result.outputs[anatomy.class_output]
    if theirs is None or theirs.size != ours.size or _is_text(theirs) != _is_text(ours):
        return None
    spec = next(spec for spec in anatomy.outputs if spec.name == anatomy.class_output)
    if spec.axis:
        theirs = spec.to_rows(theirs.reshape(spec.from_rows(ours).shape))
    theirs, ours = theirs.reshape(len(result), -1), ours.reshape(len(result), -1)
    if _is_text(ours):
        same = theirs[:, 0] == [text.encode() for text in ours[:, 0].tolist()]
    elif ours.shape[1] == anatomy.classes:
        same = theirs.argmax(axis=1) == ours.argmax(axis=1)
    elif ours.dtype.kind == "f":
        same = np.isclose(theirs[:, 0], ours[:, 0], rtol=_TOLERANCE, atol=_TOLERANCE)
    else:
        same = theirs[:, 0] == ours[:, 0]
    return len(result) - int(np.count_nonzero(same))


def _is_text(values: Array) -> bool:
    return values.dtype.kind in "OU"
