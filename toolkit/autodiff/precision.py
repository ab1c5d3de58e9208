"""Work in bfloat16, which is two or three times as quick on a CPU that is built for it."""

import torch


def has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(enabled: bool = True) -> torch.autocast:
    """It changes nothing on another CPU, or on a GPU."""
    return torch.autocast("cpu", torch.bfloat16, enabled and has_bfloat16(), cache_enabled=False)
