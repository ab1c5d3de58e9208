"""Decide where a model runs."""

import ctypes
import sys
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib import metadata

import onnxruntime

from ..errors import InputError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"

_PROVIDERS = {"cuda": CUDA, "tensorrt": TENSORRT}


@dataclass(frozen=True)
class Target:
    """An execution provider of onnxruntime, and the number of the GPU that it runs on."""

    provider: str = CPU
    index: int = 0

    @property
    def is_gpu(self) -> bool:
        return self.provider != CPU


def choose(device: str) -> Target:
    """Resolve a device's name on this machine. Only `auto` falls back to the CPU."""
    kind, _, index = device.partition(":")
    wanted = Target(_PROVIDERS.get(kind, CPU), int(index or 0))
    warn_of_two_runtimes()
    if device == "auto":
        return Target() if _obstacle(Target(CUDA)) else Target(CUDA)
    if wanted.is_gpu and (obstacle := _obstacle(wanted)):
        raise InputError(f"device {device} was asked for, but {obstacle}; use device cpu or auto")
    return wanted


@cache
def warn_of_two_runtimes() -> None:
    if _installed("onnxruntime") and _installed("onnxruntime-gpu"):
        warnings.warn(
            "onnxruntime and onnxruntime-gpu are both installed and overwrite each other's "
            "files; uninstall both, then install one",
            stacklevel=1,
        )


def _installed(distribution: str) -> bool:
    try:
        metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return False
    return True


def _obstacle(target: Target) -> str | None:
    """Why this GPU cannot be used, or None if it can."""
    if target.provider not in onnxruntime.get_available_providers():
        return f"this build of onnxruntime has no {target.provider}"
    count = _count_gpus()
    if not count:
        return "no NVIDIA driver is installed" if count is None else "the NVIDIA driver sees no GPU"
    if target.index >= count:
        return f"the NVIDIA driver sees {count}, and they are numbered from 0"
    return None


def make_current(target: Target) -> None:
    """Direct this thread's CUDA calls to the target's GPU.

    Every new thread starts on GPU 0, and onnxruntime copies to and from a buffer on whichever GPU
    is current. That would take memory on GPU 0, and wait for the copy on the wrong GPU.
    """
    if target.is_gpu and target.index:
        _check(_driver().cuCtxSetCurrent(_primary_context(target.index)))


@cache
def _primary_context(index: int) -> ctypes.c_void_p:
    """The context that onnxruntime and torch use on this GPU. It is held until the process ends."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _check(_driver().cuDeviceGet(ctypes.byref(device), index))
    _check(_driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    return context


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA failure {status}: the driver would not select the GPU")


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


@cache
def _count_gpus() -> int | None:
    """The number of GPUs that the NVIDIA driver sees, or None if there is no driver.

    onnxruntime cannot tell, since its GPU build lists the CUDA provider on any machine.
    """
    try:
        driver = _driver()
    except OSError:
        return None
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return 0
    with redirect_stdout(sys.stderr):  # It prints its complaints, which would spoil --json.
        onnxruntime.preload_dlls()
    return count.value
