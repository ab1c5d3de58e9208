"""What onnxruntime is told about each provider."""

import os

from .devices import CPU, CUDA, TENSORRT, Target

Provider = tuple[str, dict[str, str]]


def providers_for(target: Target, *, fixed_shapes: bool, cuda_graphs: bool) -> list[Provider]:
    """Best first. Each takes the nodes that those before it have left.

    TF32 is off, since it would move the scores away from thresholds that were set on a CPU.
    """
    cpu: Provider = (CPU, {})
    if not target.is_gpu:
        return [cpu]
    device = {"device_id": str(target.index)}
    cuda = device | {
        "use_tf32": "0",
        "enable_cuda_graph": str(int(cuda_graphs)),
        # The search is done again for each new shape.
        "cudnn_conv_algo_search": "EXHAUSTIVE" if fixed_shapes else "HEURISTIC",
    }
    if target.provider == CUDA:
        return [(CUDA, cuda), cpu]
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")  # This provider has no option for it.
    return [(TENSORRT, device), (CUDA, cuda), cpu]
