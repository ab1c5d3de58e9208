"""Tell onnxruntime's failures apart. They share no base class, and only their text differs."""

import re

from ..errors import OutOfMemoryError
from .devices import Target

_OUT_OF_MEMORY = re.compile(
    "Failed to allocate memory|is smaller than requested bytes|out of memory|OutOfMemory"
    "|_ALLOC_FAILED|_ALLOCATION_FAILED|bad.alloc"
)
_LIBRARY_FAILURE = re.compile(
    r"(CUDA|CUDNN|CUDNN_FE|CUBLAS|CUFFT|CURAND) failure -?\d+: [^;\n]*[^;\s]"
    r"|CUDA error:? cudaError[^;\n]*[^;\s]"
    r"|cu(DNN|FFT) is (unavailable|not available)[^\n]*"
    r"|Failed to load library [^\n]*"
    r"|Please install TensorRT"
)


class GraphError(RuntimeError):
    """The error for a graph that onnxruntime would not load or run."""


def failure(error: Exception, target: Target) -> GraphError | OutOfMemoryError:
    """The error to raise in place of one from onnxruntime."""
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return out_of_memory(target)
    return GraphError(str(error))


def library_failure(error: GraphError) -> str | None:
    """What one of NVIDIA's libraries said, if it and not the graph is at fault."""
    match = _LIBRARY_FAILURE.search(str(error))
    return match[0] if match else None


def out_of_memory(target: Target) -> OutOfMemoryError:
    if target.is_gpu:
        return OutOfMemoryError(
            f"GPU {target.index} ran out of memory; stop what else uses it (see nvidia-smi), "
            "or use another device, such as cpu"
        )
    return OutOfMemoryError("the model ran out of memory; give it more, or send smaller rows")
