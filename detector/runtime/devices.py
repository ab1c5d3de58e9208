"""Decide where a model runs."""

import ctypes
import sys
import warnings
from contextlib import redirect_stdout
from functools import cache
from importlib import metadata
from typing import Literal, get_args

import onnxruntime

from ..errors import InputError

Device = Literal["auto", "cpu", "cuda"]

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"


def wants_cuda(device: Device) -> bool:
    """Whether to ask for the CUDA provider. An impossible `cuda` is an error, never a CPU."""
    if device not in get_args(Device):
        raise InputError(f"device must be auto, cpu or cuda, not {device!r}")
    warn_of_two_runtimes()
    if device == "cpu":
        return False
    obstacle = _cuda_obstacle()
    if obstacle and device == "cuda":
        raise InputError(f"device cuda was asked for, but {obstacle}; use device cpu or auto")
    return obstacle is None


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


@cache
def _cuda_obstacle() -> str | None:
    # onnxruntime-gpu lists CUDA on any machine, so only the driver knows if there is a GPU.
    if CUDA not in onnxruntime.get_available_providers():
        return "this build of onnxruntime has no CUDA provider"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return "the NVIDIA driver sees no GPU"
    with redirect_stdout(sys.stderr):  # It prints its complaints, which would spoil --json.
        onnxruntime.preload_dlls()
    return None
