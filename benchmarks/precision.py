"""Take gradients in bfloat16, which is three times as quick on a CPU that is built for it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def mixed_precision() -> torch.autocast:
    """It changes nothing on another CPU."""
    quick = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, quick, cache_enabled=False)


def quickened(network: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For attacks that go well past the boundary. The real model still says which succeeded."""

    def run(*arguments: Any, **keywords: Any) -> Tensor:
        with mixed_precision():
            return network(*arguments, **keywords).float()

    return run
