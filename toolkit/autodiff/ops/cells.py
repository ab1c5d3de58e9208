"""One time step of each recurrent op, for the forms that torch has no kernel for.

A cell is given the input already multiplied by `w` and biased, and returns the new states.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from .registry import Node

Activation = Callable[[Tensor], Any]


class CellWeights(NamedTuple):
    """The weights of one direction of a recurrent layer, with the gates in ONNX's order."""

    w: Tensor
    r: Tensor
    w_bias: Tensor
    r_bias: Tensor
    peepholes: Tensor | None


def _clipped(node: Node, x: Tensor) -> Tensor:
    limit = node.get("clip")
    return x if limit is None else x.clamp(-limit, limit)


def _rnn(
    node: Node, activations: list[Activation], weights: CellWeights, x: Tensor, hidden: Tensor
) -> list[Tensor]:
    return [activations[0](_clipped(node, x + hidden @ weights.r.T + weights.r_bias))]


def _gru(
    node: Node, activations: list[Activation], weights: CellWeights, x: Tensor, hidden: Tensor
) -> list[Tensor]:
    gate, squash = activations
    split = 2 * hidden.shape[1]
    gates = x[:, :split] + hidden @ weights.r[:split].T + weights.r_bias[:split]
    update, reset = gate(_clipped(node, gates)).chunk(2, 1)
    r, bias = weights.r[split:].T, weights.r_bias[split:]
    if node.get("linear_before_reset"):
        recalled = reset * (hidden @ r + bias)
    else:
        recalled = (reset * hidden) @ r + bias
    return [(1 - update) * squash(_clipped(node, x[:, split:] + recalled)) + update * hidden]


def _lstm(
    node: Node,
    activations: list[Activation],
    weights: CellWeights,
    x: Tensor,
    hidden: Tensor,
    memory: Tensor,
) -> list[Tensor]:
    gate, squash_input, squash_memory = activations
    # The input, output and forget gates.
    i, o, f, candidate = (x + hidden @ weights.r.T + weights.r_bias).chunk(4, 1)
    peep = (0, 0, 0) if weights.peepholes is None else weights.peepholes.chunk(3)
    i = gate(_clipped(node, i + peep[0] * memory))
    f = 1 - i if node.get("input_forget") else gate(_clipped(node, f + peep[2] * memory))
    memory = f * memory + i * squash_input(_clipped(node, candidate))
    return [gate(_clipped(node, o + peep[1] * memory)) * squash_memory(memory), memory]


CELLS: dict[str, Callable[..., list[Tensor]]] = {"GRU": _gru, "LSTM": _lstm, "RNN": _rnn}
