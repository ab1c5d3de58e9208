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
    device = torch.device("cuda", target.index)
    try:
        with reporting_a_full_gpu(target):
            _try_out(device)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        warnings.warn(f"torch works on the CPU; on the GPU, it fails with: {cause}", stacklevel=1)
        return HOST
    return device


def _try_out(device: torch.device) -> None:
    """CUDA can start without cuDNN, cuBLAS or kernels for this GPU. Only using them shows it."""
    x = torch.ones(1, 1, 4, 4, device=device, requires_grad=True)
    with torch.enable_grad():
        (torch.conv2d(x, x[..., :3, :3]) @ x[..., :2, :2]).sum().backward()  # type: ignore[no-untyped-call]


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
    except (NoGradientsError, RuntimeError) as error:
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
