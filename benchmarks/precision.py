"""Take gradients in bfloat16, which is three times as quick on a CPU that is built for it."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from nccr.toolkit.autodiff.precision import mixed_precision


def quickened(network: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For attacks that go well past the boundary. The real model still says which succeeded."""

    def run(*arguments: Any, **keywords: Any) -> Tensor:
        with mixed_precision():
            return network(*arguments, **keywords).float()

    return run
