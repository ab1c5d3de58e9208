"""LSTM, GRU and RNN."""

import numpy as np

from .common import (
    many,
    shaped,
    signed,
)


def recurrent(op, direction="forward", lengths="", peepholes=False, **attributes):
    """7 steps of 4 rows. All outputs are compared."""
    ways, gates = 1 + (direction == "bidirectional"), 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    names = ["y", "h", "c"] if op == "LSTM" else ["y", "h"]
    inputs = [signed(ways, gates, 6), signed(ways, gates, 3), signed(ways, 2 * gates), lengths]
    inputs += [signed(ways, 4, 3) for _ in names[1:]] + [signed(ways, 9)] * peepholes

    def build(g, x):
        steps = shaped(7, 4, 6)(g, x)
        g.op(op, steps, *inputs, name=names, hidden_size=3, direction=direction, **attributes)
        return g.op("Concat", *(shaped(1, -1)(g, name) for name in names), axis=1)

    return many(op, build)


CASES = [
    *(
        recurrent(op, direction, lengths, **attributes)
        for op, attributes in (
            ("RNN", {}),
            ("LSTM", {}),
            ("GRU", {}),
            ("GRU", {"linear_before_reset": 1}),
        )
        for direction in ("forward", "reverse", "bidirectional")
        for lengths in ("", np.int32([7, 1, 4, 6]))
    ),
    *(recurrent(op, clip=0.5) for op in ("RNN", "GRU")),
    recurrent("LSTM", peepholes=True),
    recurrent("LSTM", input_forget=1),
    recurrent("LSTM", clip=0.5),
    recurrent("RNN", activations=["Relu"]),
    recurrent(
        "GRU", activations=["HardSigmoid", "Tanh"], activation_alpha=[0.3], activation_beta=[0.4]
    ),
]
