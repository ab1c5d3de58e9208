"""Choose torch's device. Rows and attacks stay on the CPU; only a network's passes move."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from ...detector.errors import NoGradientsError
from ...detector.runtime.devices import Target
from ...detector.runtime.failures import out_of_memory

_T = TypeVar("_T")

HOST = torch.device("cpu")


def device_for(target: Target) -> torch.device:
    """The GPU that onnxruntime is using if torch can use it too, and otherwise the CPU."""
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
    # By default torch rounds a convolution's operands to TF32, which onnxruntime is told not to
    # do. An attack that ends just across the boundary in one would then fail in the other.
    torch.backends.cudnn.allow_tf32 = False
    try:
        with reporting_a_full_gpu(target):
            # Seeding and the backward pass would otherwise take memory on GPU 0 too.
            torch.cuda.set_device(device)
            _try_out(device)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        warnings.warn(f"torch works on the CPU; on the GPU, it fails with: {cause}", stacklevel=1)
        return HOST
    return device


def _try_out(device: torch.device) -> None:
    """Raise if cuDNN, cuBLAS or this GPU's kernels are missing. CUDA starts without them."""
    x = torch.ones(1, 1, 4, 4, device=device, requires_grad=True)
    with torch.enable_grad():
        (torch.conv2d(x, x[..., :3, :3]) @ x[..., :2, :2]).sum().backward()  # type: ignore[no-untyped-call]


def on_best_device(build: Callable[[torch.device], _T], target: Target) -> _T:
    """Call `build` with the GPU, and if that fails, with the CPU and a warning.

    `build` must try what it builds, and raise `NoGradientsError` if the result is wrong. A model
    can fail on the GPU alone, since torch has some kernels only for the CPU.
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
    """Turn torch's out-of-memory error into one that names the GPU and the remedy."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise out_of_memory(target) from error
