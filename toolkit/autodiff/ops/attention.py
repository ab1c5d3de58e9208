"""The ops of attention blocks."""

from math import inf

import torch
from torch import Tensor
from torch.nn import functional

from .registry import Node, op


def _split_heads(x: Tensor, count: int) -> Tensor:
    """Turn [batch, tokens, heads * width] into [batch, heads, tokens, width], if it is not so."""
    return torch.unflatten(x, 2, (count, -1)).transpose(1, 2) if x.ndim == 3 else x


def _merge_heads(y: Tensor, x: Tensor) -> Tensor:
    """Undo for `y` what `_split_heads` did to `x`."""
    return y.transpose(1, 2).flatten(2) if x.ndim == 3 else y


@op("Attention")
def attention(
    node: Node,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
) -> list[Tensor]:
    q = _split_heads(query, node.get("q_num_heads"))
    key, value = (_split_heads(x, node.get("kv_num_heads")) for x in (key, value))
    past = 0
    if past_key is not None and past_value is not None:
        past = past_key.shape[2]
        key, value = torch.cat([past_key, key], 2), torch.cat([past_value, value], 2)
    sharing = q.shape[1] // key.shape[1]
    k, v = (x.repeat_interleave(sharing, 1) if sharing > 1 else x for x in (key, value))
    bias = _bias(node, mask, q.shape[2], k.shape[2], past, lengths)
    scale, cap = node.get("scale", q.shape[-1] ** -0.5), node.get("softcap")
    if node.outputs < 4 and not cap:
        y = functional.scaled_dot_product_attention(q, k, v, bias, scale=scale)
        return [_merge_heads(y, query), key, value]
    raw = q @ k.mT * scale
    capped = cap * torch.tanh(raw / cap) if cap else raw
    biased = capped if bias is None else capped + bias
    all_masked = biased.isneginf().all(-1, keepdim=True)
    weights = biased.masked_fill(all_masked, 0).softmax(-1).masked_fill(all_masked, 0)
    stage = (raw, capped, biased, weights)[node.get("qk_matmul_output_mode", 0)]
    return [_merge_heads(weights @ v, query), key, value, stage]


def _bias(
    node: Node, mask: Tensor | None, queries: int, keys: int, past: int, lengths: Tensor | None
) -> Tensor | None:
    """What to add to the scores: minus infinity where a query may not see a key."""
    if mask is not None:
        mask = torch.where(mask, 0.0, -inf) if mask.dtype == torch.bool else mask.float()
        mask = mask[None] if mask.ndim == 1 else mask
        mask = functional.pad(mask, (0, keys - mask.shape[-1]), value=-inf)
    position = torch.arange(keys)
    ahead = position - torch.arange(queries)[:, None] - past
    hidden = []
    if lengths is not None:
        lengths = lengths.reshape(-1, 1, 1, 1)
        ahead = ahead - (lengths - queries)
        hidden.append(position >= lengths)
    if node.get("is_causal"):
        hidden.append(ahead > 0)
    for side, distance in (("left", -ahead), ("right", ahead)):
        if (reach := node.get(f"{side}_window_size", -1)) >= 0:
            hidden.append(distance > reach)
    for places in hidden:
        mask = torch.where(places, -inf, 0.0 if mask is None else mask)
    return mask


@op("RotaryEmbedding")
def rotary_embedding(
    node: Node, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None
) -> Tensor:
    heads = _split_heads(x, node.get("num_heads"))
    width = node.get("rotary_embedding_dim") or heads.shape[-1]
    if positions is not None:
        cos, sin = cos[positions.long()], sin[positions.long()]
    cos, sin = cos[:, None, :, : width // 2], sin[:, None, :, : width // 2]
    axis, shape = (-1, (-1, 2)) if node.get("interleaved") else (-2, (2, -1))
    a, b = torch.unflatten(heads[..., :width], -1, shape).unbind(axis)
    turned = torch.stack([a * cos - b * sin, a * sin + b * cos], axis).flatten(-2)
    return _merge_heads(torch.cat([turned, heads[..., width:]], -1), x)
