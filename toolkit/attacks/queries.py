"""What attacks ask of a model."""

import torch
from torch import Tensor

from .base import Model, batch_rows


def rival_lead(logits: Tensor, classes: Tensor) -> Tensor:
    """How far each row's best other class is ahead of its own. Above 0 the model is fooled."""
    own = classes[:, None]
    return logits.scatter(1, own, -torch.inf).amax(dim=1) - logits.gather(1, own)[:, 0]


@torch.no_grad()
def logits_of_variants(model: Model, variants: Tensor, row: int) -> Tensor:
    """The logits of any number of variants of one row of the batch, in bounded memory."""
    parts = torch.split(variants, batch_rows(variants.numpy()))
    return torch.cat([model(part, torch.full((len(part),), row)) for part in parts])
