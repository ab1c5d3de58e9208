"""Where torch works. Rows and attacks stay on the CPU; only a network's own passes move."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from ...detector.runtime.devices import Target
from ...detector.runtime.failures import out_of_memory
from .ops import NoGradientsError

_T = TypeVar("_T")

HOST = torch.device("cpu")


def device_for(target: Target) -> torch.device:
    """The GPU that onnxruntime is using, if torch can use it too."""
    if not target.is_gpu:
        return HOST
    if not torch.cuda.is_available():
        warnings.warn(
            "gradients are taken on the CPU, since this torch cannot use the GPU; "
            "install a CUDA build of torch to speed them up",
            stacklevel=1,
        )
        return HOST
    return torch.device("cuda", target.index)


def on_best_device(build: Callable[[torch.device], _T], target: Target) -> _T:
    """`build` raises `NoGradientsError` where its result does not verify.

    torch has some kernels only for the CPU, such as products of integers.
    """
    device = device_for(target)
    if device == HOST:
        return build(HOST)
    try:
        with reporting_a_full_gpu(target):
            return build(device)
    except NoGradientsError as error:
        problem = str(error)
    built = build(HOST)
    warnings.warn(f"gradients are taken on the CPU; on the GPU, {problem}", stacklevel=1)
    return built


@contextmanager
def reporting_a_full_gpu(target: Target) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise out_of_memory(target) from error
