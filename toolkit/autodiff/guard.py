"""A bundle as a differentiable function, for the attacks that aim at the detector.

The probe runs in the interpreter. The features and heads repeat those of `detector` in torch,
and `verify` holds the two together.
"""

from collections.abc import Mapping
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from ...detector.batch import Batch
from ...detector.bundle.contents import Bundle
from ...detector.features import MARGIN_FLOOR, SOFT_FLOOR, TOP_CLASSES
from ...detector.graph.index import GraphIndex
from ...detector.graph.noisy_copies import NOISE, as_inputs, take_noise
from ...detector.graph.reductions import ACTIVATION, CHANGE, LOGITS
from ...detector.heads.direction import LENGTH_WEIGHT, TINY
from ...detector.tensors import Array, fit_to
from .device import HOST
from .interpreter import Interpreter
from .network import calls, two_or_more
from .ops import NoGradientsError
from .ops.registry import straight_through

# On the heads' common scale, where 1 is a factor of e in the false-alarm rate.
_ABSOLUTE, _RELATIVE = 0.5, 0.1


class Guard:
    """Maps float32 rows to [rows, classes + heads]: the logits, and then each head's score."""

    def __init__(
        self, bundle: Bundle, *, fresh_noise: bool = False, device: torch.device = HOST
    ) -> None:
        """With `fresh_noise` each call has other noise, as for one who does not know the secret."""
        self._plan = plan = bundle.probe
        self._fresh_noise = fresh_noise
        graph = onnx.load_from_string(plan.graph)
        self._noise = take_noise(graph.graph)
        # The root has no slope at 0, so it is taken here, where it can be given one.
        squares = GraphIndex(graph.graph).producer[CHANGE].input[0]
        self._interpreter = Interpreter(graph, [ACTIVATION, squares, LOGITS], plan.weights, device)
        self._map = _tensors(bundle.scorer.features)
        self._heads = [(scaled, _tensors(scaled.head)) for scaled in bundle.scorer.heads]

    def __call__(self, x: Tensor, others: Mapping[str, Array] | None = None) -> Tensor:
        return self._answer(x, others or {}, fresh_noise=self._fresh_noise)

    def verify(self, sample: Batch, scores: Array) -> None:
        """Raise unless most rows get `scores`, the real detector's [heads, rows], on its noise."""
        with torch.no_grad():
            x = torch.tensor(sample.x, dtype=torch.float32)
            got = self._answer(x, sample.others, fresh_noise=False).numpy()
        close = np.isclose(got[:, -len(scores) :].T, scores, rtol=_RELATIVE, atol=_ABSOLUTE)
        if close.all(axis=0).mean() < 0.75:
            raise NoGradientsError("the interpreter's scores differ from the detector's")

    def _answer(self, x: Tensor, others: Mapping[str, Array], *, fresh_noise: bool) -> Tensor:
        seen = self._features(*self._read(x, others, fresh_noise=fresh_noise))
        scores = [
            (_SCORES[scaled.head.kind](head, seen) - scaled.tail_start) / scaled.tail_scale
            for scaled, head in self._heads
        ]
        return torch.cat([seen.logits, torch.stack(scores, dim=1)], dim=1)

    def _read(self, x: Tensor, others: Mapping[str, Array], *, fresh_noise: bool) -> list[Tensor]:
        """The probe's outputs, each with its rows on the last axis but one."""
        plan, parts = self._plan, []
        patterns = self._noise
        if plan.noise is not None:
            patterns = {
                NOISE: as_inputs(plan.model_spec.input, fit_to(plan.noise, (*x.shape[1:],)))
            }
        noise = {name: torch.tensor(pattern).float() for name, pattern in patterns.items()}
        if fresh_noise:
            noise = {name: value * torch.randn_like(value).sign() for name, value in noise.items()}
        for rows, beside, count in calls(x, others, plan.model_spec, batched=plan.route.batched):
            parts.append([v[..., :count, :] for v in self._interpreter.run(rows, beside | noise)])
        return [torch.cat(values, dim=-2) for values in zip(*parts, strict=True)]

    def _features(self, activations: Tensor, squares: Tensor, both: Tensor) -> SimpleNamespace:
        scales, both = self._map, two_or_more(both)
        logits, noisy_logits, activation = both[0], both[1:].mean(dim=0), activations[0]
        top, order = logits.topk(min(TOP_CLASSES, logits.shape[1]))
        nudged, margin = noisy_logits.gather(1, order), top[:, :1] - top[:, 1:2]
        log_margin = (margin + MARGIN_FLOOR).log()
        smooth = (squares + (1e-3 * scales.change_floor) ** 2 + TINY).sqrt()
        change = straight_through(smooth, squares.detach().sqrt())
        parts = [
            (activation / scales.activation_scale).asinh(),
            (change + scales.change_floor).log(),
        ]
        if scales.shift_scale is None:
            parts += [top, nudged - top, log_margin]
        else:
            rivals = noisy_logits.scatter(1, order[:, :1], -torch.inf)
            lead = nudged[:, :1] - rivals.amax(dim=1, keepdim=True)
            parts += [
                ((activations[1:].mean(dim=0) - activation) / scales.shift_scale).asinh(),
                *(top, nudged - top, lead - margin, (lead / scales.lead_scale).asinh()),
                (margin + SOFT_FLOOR * scales.lead_scale).log(),
            ]
        return SimpleNamespace(
            logits=logits,
            activation=activation,
            winner=order[:, 0],
            log_margin=log_margin[:, 0],
            vector=torch.cat(parts, dim=1),
        )


def _tensors(arrays: Any) -> SimpleNamespace:
    """A dataclass of arrays, in torch."""
    values = {field.name: getattr(arrays, field.name) for field in fields(arrays)}
    return SimpleNamespace(
        **{k: v if v is None else torch.tensor(v, dtype=torch.float32) for k, v in values.items()}
    )


def _mlp(head: Any, seen: Any) -> Any:
    hidden = (seen.vector @ head.weights_1.T).maximum(head.floor_1)
    return (hidden @ head.weights_2.T).maximum(head.floor_2) @ head.weights_3


def _novelty(head: Any, seen: Any) -> Any:
    standard = (seen.vector[:, : len(head.mean)] - head.mean) / head.deviation
    return standard.square().sum(dim=1) - (standard @ head.axes.T).square().sum(dim=1)


def _profile(head: Any, seen: Any) -> Any:
    late = seen.activation[:, -head.means.shape[1] :]
    return ((late - head.means[seen.winner]) @ head.whitening.T).norm(dim=1)


def _direction(head: Any, seen: Any) -> Any:
    late = seen.activation[:, 1 - head.means.shape[1] :]
    square = late.square().sum(dim=1, keepdim=True) + TINY
    polar = torch.cat([late / square.sqrt(), LENGTH_WEIGHT * square.log()], dim=1)
    white = (polar - head.means[seen.winner]) @ head.whitening.T
    # Linear interpolation, as a sum of ramps.
    widths = head.log_margins.diff().clamp(min=1e-9)
    ramps = ((seen.log_margin[:, None] - head.log_margins[:-1]) / widths).clamp(0, 1)
    usual = head.spreads[seen.winner] + head.usual[0] + ramps @ head.usual.diff()
    return (white.square().sum(dim=1) + TINY).log() - usual


_SCORES = {
    "mlp": _mlp,
    "margin": lambda head, seen: -seen.log_margin,
    "novelty": _novelty,
    "profile": _profile,
    "direction": _direction,
}
