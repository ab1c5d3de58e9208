"""The losses and model queries that several attacks share."""

import torch
from torch import Tensor

from .base import Network, batch_rows


def margin_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """The margin loss: the best other logit less the row's own. Above 0 the model is fooled."""
    own = classes[:, None]
    return logits.scatter(1, own, -torch.inf).amax(dim=1) - logits.gather(1, own)[:, 0]


def random_targets(model: Network, x: Tensor, classes: Tensor) -> Tensor:
    """For each row, a class other than its own."""
    count = logits_of_variants(model, x[:1], 0).shape[1]
    return (classes + torch.randint(1, count, classes.shape)) % count


@torch.no_grad()
def logits_of_variants(model: Network, variants: Tensor, row: int) -> Tensor:
    """The logits of any number of variants of one row of the batch, in bounded memory."""
    parts = torch.split(variants, batch_rows(variants.numpy()))
    return torch.cat([model(part, torch.full((len(part),), row)) for part in parts])
