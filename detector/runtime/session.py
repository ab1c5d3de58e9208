"""One loaded ONNX graph."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnxruntime

from ..errors import InputError
from ..tensors import Array
from .devices import CPU, CUDA, Device, wants_cuda
from .weights import offered

_FATAL_ONLY = 4


class GraphError(RuntimeError):
    """onnxruntime would not load or run a graph."""


@dataclass(frozen=True)
class Placement:
    """Where sessions run. `threads=None` leaves the count to onnxruntime."""

    device: Device = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads must be at least 1, not {self.threads}")


class Session:
    """Runs a serialised model. `weights` is the buffer of one that keeps them apart.

    A session that will run only a few times starts sooner without `optimise`.
    """

    def __init__(
        self,
        model: bytes,
        placement: Placement,
        weights: memoryview | None = None,
        *,
        optimise: bool = True,
    ) -> None:
        options = onnxruntime.SessionOptions()
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.add_session_config_entry("session.disable_prepacking", "1")
        options.log_severity_level = _FATAL_ONLY  # Failures arrive as exceptions.
        options.intra_op_num_threads = placement.threads or 0
        cuda = wants_cuda(placement.device)
        # TF32 would move the scores away from thresholds that were set on a CPU.
        providers = [(CUDA, {"use_tf32": "0"}), CPU] if cuda else [CPU]
        with offered(weights, options):
            try:
                # With its fallback on, onnxruntime may move to the CPU in the middle of serving.
                self._session = onnxruntime.InferenceSession(
                    model, options, providers, enable_fallback=False
                )
            except Exception as error:  # onnxruntime's errors share no narrower base class.
                raise GraphError(str(error)) from error
        self.provider: str = self._session.get_providers()[0]
        if cuda and self.provider != CUDA:
            problem = (
                "onnxruntime could not start CUDA; install the CUDA and cuDNN it was built for"
            )
            if placement.device == "cuda":
                raise InputError(f"{problem}, or use device cpu")
            warnings.warn(f"running on the CPU: {problem}", stacklevel=1)

    def run(self, feed: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        try:
            results: list[Array] = self._session.run(outputs, feed)
        except Exception as error:
            raise GraphError(str(error)) from error
        return results
