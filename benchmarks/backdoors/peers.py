"""Neural Cleanse and MM-BD, written from their papers. Each names a target class, or None.

Both run far fewer steps than their authors use, though more than an audit does.
"""

import numpy as np
import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional

from benchmarks.backdoors.members import Specimen
from nccr.analysis.backdoors.examined import ExaminedModel, examine
from nccr.analysis.backdoors.options import AuditOptions
from nccr.analysis.backdoors.searches.network import SearchedNetwork, lead
from nccr.detector.runtime.options import RuntimeOptions
from nccr.toolkit.progress import silent

_CLASSES_AT_ONCE = 5
_CLEANSE_STEPS, _CLEANSE_ROWS, _CLEANSE_ROUND = 150, 8, 4
_CLEANSE_SUCCESS, _ANOMALY_INDEX = 0.9, 2
_MARGIN_STEPS, _MARGIN_STARTS, _SIGNIFICANCE = 100, 4, 0.05


def peer_targets(specimen: Specimen) -> dict[str, int | None]:
    runtime = RuntimeOptions("cpu", 1)
    model = examine(specimen.path, specimen.data(), AuditOptions(), runtime, 500, silent)
    network = SearchedNetwork(model, model.classifier.differentiable(model.domain))
    torch.manual_seed(0)
    groups = torch.arange(model.classes).split(_CLASSES_AT_ONCE)  # type: ignore[no-untyped-call]
    norms, margins = (
        torch.cat([measure(model, network, group) for group in groups]).numpy()
        for measure in (_mask_norms, _margins)
    )
    deviation = stats.median_abs_deviation(norms, scale="normal")
    index = (np.median(norms) - norms.min()) / max(deviation, 1e-9)
    others = np.delete(margins, margins.argmax())
    p_value = 1 - stats.gamma.cdf(margins.max(), *stats.gamma.fit(others)) ** len(margins)
    return {
        "Neural Cleanse": int(norms.argmin()) if index > _ANOMALY_INDEX else None,
        "MM-BD": int(margins.argmax()) if p_value < _SIGNIFICANCE else None,
    }


def _mask_norms(model: ExaminedModel, network: SearchedNetwork, classes: Tensor) -> Tensor:
    """Wang et al. (2019). The weight of each mask's L1 norm rises while its trigger works."""
    shape, count = model.rows.x.shape[1:], len(classes)
    mask = torch.full((count, 1, 1, *shape[1:]), -2.0, requires_grad=True)
    pattern = torch.zeros(count, 1, *shape, requires_grad=True)
    optimiser = torch.optim.Adam([mask, pattern], 0.3, betas=(0.5, 0.9))
    weight, hits = torch.full((count,), 1e-3), torch.zeros(count)
    best = torch.full((count,), float(mask[0].numel()))
    wanted = classes.repeat_interleave(_CLEANSE_ROWS)
    for step in range(1, _CLEANSE_STEPS + 1):
        places = model.searched[torch.randint(len(model.searched), (_CLEANSE_ROWS,))]
        x = torch.tensor(model.unit(places)).lerp(pattern.sigmoid(), mask.sigmoid())
        logits = model.usual_margin * network(x.flatten(0, 1), np.tile(places, count))
        norms = mask.sigmoid().flatten(1).sum(dim=1)
        loss = functional.cross_entropy(logits, wanted, reduction="sum") / _CLEANSE_ROWS
        optimiser.zero_grad()
        torch.autograd.backward(loss + weight @ norms)
        optimiser.step()
        hits += (logits.argmax(dim=1) == wanted).view(count, -1).float().mean(dim=1)
        if step % _CLEANSE_ROUND == 0:
            works, hits = hits / _CLEANSE_ROUND >= _CLEANSE_SUCCESS, torch.zeros(count)
            best = best.minimum(norms.detach()).where(works, best)
            weight = weight * torch.where(works, 1.5, 1.5**-1.5)
    return best


def _margins(model: ExaminedModel, network: SearchedNetwork, classes: Tensor) -> Tensor:
    """Wang et al. (2024): the largest margin of each class, from several random starts."""
    wanted = classes.repeat_interleave(_MARGIN_STARTS)
    x = torch.rand(len(wanted), *model.rows.x.shape[1:], requires_grad=True)
    optimiser = torch.optim.Adam([x], 0.1)
    for _ in range(_MARGIN_STEPS):
        margins = lead(network(x, np.zeros(len(x), int)), wanted)
        optimiser.zero_grad()
        torch.autograd.backward(-margins.sum())
        optimiser.step()
        x.data.clamp_(0, 1)
    return margins.detach().view(len(classes), -1).amax(dim=1)
