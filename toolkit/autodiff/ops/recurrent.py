"""LSTM, GRU and RNN."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from .cells import CELLS, Activation, CellWeights
from .quantisation import dequantised, quantise_dynamically
from .registry import OPS, Node, op, op_family

_DEFAULT_ACTIVATIONS = {
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
    "RNN": ["Tanh"],
}
_ACTIVATION_ATTRIBUTES = {
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "LeakyRelu": ("alpha",),
    "ThresholdedRelu": ("alpha",),
}
_TORCH_GATE_ORDER = {"GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1], "RNN": [0]}


@op_family({kind: kind for kind in CELLS})
def recurrent(
    kind: str,
    node: Node,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    memory: Tensor | None = None,
    peepholes: Tensor | None = None,
) -> list[Tensor]:
    def swapped(value: Tensor) -> Tensor:
        return value.transpose(0, 1) if node.get("layout") else value

    x = swapped(x)
    directions, gates, width = r.shape
    bias = torch.zeros(directions, 2 * gates) if bias is None else bias
    initial = [
        torch.zeros(directions, x.shape[1], width) if state is None else swapped(state)
        for state in ([hidden, memory] if kind == "LSTM" else [hidden])
    ]
    if lengths is not None and (lengths == len(x)).all():
        lengths = None
    names = [name.decode() for name in node.get("activations", [])]
    usual = _DEFAULT_ACTIVATIONS[kind] * directions
    names = names[: len(usual)] or usual
    built_in = names == usual and lengths is None and peepholes is None and _is_plain(kind, node)
    activations = _activations(node, names)
    runs = []
    for d in range(directions):
        peephole = None if peepholes is None else peepholes[d]
        weights = CellWeights(w[d], r[d], bias[d, :gates], bias[d, gates:], peephole)
        states = [state[d] for state in initial]
        backward = d == 1 or node.get("direction") == "reverse"
        if built_in:
            y, *states = _run_built_in(kind, x.flip(0) if backward else x, weights, states)
            runs.append([y.flip(0) if backward else y, *states])
        else:
            own = [next(activations) for _ in _DEFAULT_ACTIVATIONS[kind]]
            cell = partial(CELLS[kind], node, own, weights)
            runs.append(_run_stepwise(cell, x @ w[d].T + weights.w_bias, states, lengths, backward))
    y, *finals = (torch.stack(parts) for parts in zip(*runs, strict=True))
    y = y.permute(2, 1, 0, 3) if node.get("layout") else y.transpose(0, 1)
    return [y, *map(swapped, finals)]


def _is_plain(kind: str, node: Node) -> bool:
    """Whether the node's attributes are those that torch's own kernel assumes."""
    if kind == "GRU" and not node.get("linear_before_reset"):
        return False
    return node.get("clip") is None and not node.get("input_forget")


def _activations(node: Node, names: list[str]) -> Iterator[Activation]:
    given = {key: list(node.get(f"activation_{key}", [])) for key in ("alpha", "beta")}
    known = {name.lower(): name for name in OPS}
    for spelling in names:
        name = known[spelling.lower()]
        settings = {
            key: given[key].pop(0) for key in _ACTIVATION_ATTRIBUTES.get(name, ()) if given[key]
        }
        yield partial(OPS[name], Node(settings, node.opset, 1))


def _run_built_in(kind: str, x: Tensor, weights: CellWeights, states: list[Tensor]) -> list[Tensor]:
    order = torch.tensor(_TORCH_GATE_ORDER[kind])
    parts = weights.w, weights.r, weights.w_bias, weights.r_bias
    ordered = [torch.unflatten(part, 0, (len(order), -1))[order].flatten(0, 1) for part in parts]
    first = [state[None].contiguous() for state in states]
    run = getattr(torch, "rnn_tanh" if kind == "RNN" else kind.lower())
    y, *finals = run(
        x,
        first if kind == "LSTM" else first[0],
        ordered,
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )
    return [y, *(state[0] for state in finals)]


def _run_stepwise(
    cell: partial[list[Tensor]],
    projected: Tensor,
    states: list[Tensor],
    lengths: Tensor | None,
    backward: bool,
) -> list[Tensor]:
    order = -1 if backward else 1
    outputs = []
    for time, gates in list(enumerate(projected.unbind()))[::order]:
        updated = cell(gates, *states)
        if lengths is None:
            states = updated
            outputs.append(updated[0])
        else:
            running = (time < lengths)[:, None]
            states = [new.where(running, old) for new, old in zip(updated, states, strict=True)]
            outputs.append(updated[0].where(running, 0))
    return [torch.stack(outputs[::order]), *states]


@op("com.microsoft.DynamicQuantizeLSTM")
def dynamic_lstm(node: Node, x: Tensor, w: Tensor, r: Tensor, *rest: Tensor) -> list[Tensor]:
    """onnxruntime also rounds the hidden state at each step; leaving that out keeps this fast."""

    def restored(weight: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        shape = len(weight), 1, -1
        return dequantised(weight, scale.reshape(shape), zero.reshape(shape)).mT

    w, r = restored(w, *rest[5:7]), restored(r, *rest[7:9])
    return recurrent("LSTM", node, dequantised(*quantise_dynamically(node, x)), w, r, *rest[:5])
