"""What onnxruntime is told about each provider."""

import os

from .devices import CPU, CUDA, TENSORRT, Target

Provider = tuple[str, dict[str, str]]


def providers_for(
    target: Target, *, fixed_shapes: bool, cuda_graphs: bool, half_precision: bool = False
) -> list[Provider]:
    """Best first. Each takes the nodes that those before it have left.

    TF32 is off, since it would move the scores away from thresholds that were set on a CPU. But
    `use_tf32=0` rules out every cuDNN kernel that uses tensor cores, those for float16 too. So a
    model in `half_precision` keeps the option on, and NVIDIA's own variable turns TF32 off.
    """
    cpu: Provider = (CPU, {})
    if not target.is_gpu:
        return [cpu]
    device = {"device_id": str(target.index)}
    cuda = device | {
        "use_tf32": str(int(half_precision)),
        "enable_cuda_graph": str(int(cuda_graphs)),
        # The search is done again for each new shape.
        "cudnn_conv_algo_search": "EXHAUSTIVE" if fixed_shapes else "HEURISTIC",
    }
    if half_precision or target.provider == TENSORRT:  # That provider has no option for it.
        os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    if target.provider == CUDA:
        return [(CUDA, cuda), cpu]
    return [(TENSORRT, device), (CUDA, cuda), cpu]
