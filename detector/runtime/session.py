"""One loaded ONNX graph."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

import onnxruntime

from ..errors import InputError
from ..tensors import Array
from .binding import Bindings
from .devices import CPU, CUDA, TENSORRT, Device, Target, choose, named
from .failures import GraphError, failure, library_failure
from .providers import providers_for
from .weights import offered

__all__ = ["GraphError", "Placement", "Session"]

_P = ParamSpec("_P")
_T = TypeVar("_T")

_FATAL_ONLY = 4
_NEEDS = {CUDA: "CUDA and cuDNN", TENSORRT: "TensorRT, CUDA and cuDNN"}
_GRAPH_THREAD = ThreadPoolExecutor(1, thread_name_prefix="nccr-cuda")
"""A CUDA graph belongs to the thread that captured it, and no other may allocate meanwhile."""


class _NotStartedError(Exception):
    pass


@dataclass(frozen=True)
class Placement:
    """Where sessions run. `threads=None` leaves the count to onnxruntime."""

    device: Device = "auto"
    threads: int | None = None
    cuda_graphs: bool = False
    bind_on_cpu: bool = False
    """Treat a CPU as a GPU is treated. That is no faster, but it tests the GPU's code."""

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads must be at least 1, not {self.threads}")
        wanted = named(self.device) or Target()
        if self.cuda_graphs and wanted.provider != CUDA:
            raise InputError(f"CUDA graphs need device cuda, not {self.device}; add --device cuda")


class Session:
    """Runs a serialised model. `weights` is the buffer of one that keeps them apart.

    A session that will run only a few times starts sooner without `optimise`. With
    `fixed_shapes` it may keep buffers for each shape that it is fed; see `keeps_buffers`.
    """

    def __init__(
        self,
        model: bytes,
        placement: Placement,
        weights: memoryview | None = None,
        *,
        optimise: bool = True,
        fixed_shapes: bool = False,
    ) -> None:
        self._graphs = placement.cuda_graphs
        if self._graphs and not fixed_shapes:
            raise InputError(
                "CUDA graphs need inputs and outputs that are numbers of one size; turn them off"
            )
        self.target = choose(placement.device)
        options = _options(placement, optimise=optimise)
        with offered(weights, options):
            try:
                self._session = self._open(model, options, fixed_shapes=fixed_shapes)
            except _NotStartedError as error:
                problem = (
                    f"onnxruntime could not start its {self.target.provider}{error}; install "
                    f"the {_NEEDS[self.target.provider]} that it was built for"
                )
                if placement.device != "auto":
                    raise InputError(f"{problem}, or use device cpu") from error
                warnings.warn(f"running on the CPU: {problem}", stacklevel=1)
                self.target = Target()
                self._session = self._open(model, options, fixed_shapes=fixed_shapes)
        self.keeps_buffers = fixed_shapes and (self.target.is_gpu or placement.bind_on_cpu)
        self._bindings = Bindings(self._session, self.target)

    def run(self, feed: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        if self.keeps_buffers:
            return self._call(self._bindings.run, feed, outputs)
        results: list[Array] = self._call(self._session.run, outputs, feed)
        return results

    def ops_on_cpu(self) -> dict[str, int]:
        """How many nodes of each op run there."""
        parts = (p for p in self._session.get_provider_graph_assignment_info() if p.ep_name == CPU)
        return dict(Counter(node.op_type for part in parts for node in part.get_nodes()))

    def _open(
        self, model: bytes, options: onnxruntime.SessionOptions, *, fixed_shapes: bool
    ) -> onnxruntime.InferenceSession:
        providers = providers_for(self.target, fixed_shapes=fixed_shapes, cuda_graphs=self._graphs)
        try:
            # With its fallback on, onnxruntime may move to the CPU in the middle of serving.
            session = self._call(
                onnxruntime.InferenceSession, model, options, providers, enable_fallback=False
            )
        except GraphError as error:
            if self._graphs and "graph capture" in str(error):
                raise InputError(
                    "CUDA graphs need a model with no branches or loops, and no work left on the "
                    "CPU (see nccr inspect); turn them off"
                ) from error
            if self.target.is_gpu and (cause := library_failure(error)):
                raise _NotStartedError(f" ({cause})") from error
            raise
        if session.get_providers()[0] != self.target.provider:
            raise _NotStartedError
        return session

    def _call(self, action: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        try:
            if self._graphs:
                return _GRAPH_THREAD.submit(action, *arguments, **keywords).result()
            return action(*arguments, **keywords)
        except Exception as error:
            raise failure(error, self.target) from error


def _options(placement: Placement, *, optimise: bool) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.log_severity_level = _FATAL_ONLY  # Failures arrive as exceptions.
    options.intra_op_num_threads = placement.threads or 0
    return options
