"""One loaded ONNX graph."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, ParamSpec, TypeVar

import onnxruntime

from ..errors import InputError
from ..tensors import Array
from .binding import Bindings
from .cores import limited_threads
from .devices import CPU, CUDA, TENSORRT, Target, choose, make_current
from .failures import GraphError, failure, library_failure
from .options import RuntimeOptions
from .providers import providers_for
from .weights import offered

__all__ = ["GraphError", "Session"]

_P = ParamSpec("_P")
_T = TypeVar("_T")

_FATAL_ONLY = 4
_NEEDS = {CUDA: "CUDA and cuDNN", TENSORRT: "TensorRT, CUDA and cuDNN"}
_GRAPH_THREAD = ThreadPoolExecutor(1, thread_name_prefix="nccr-cuda")
"""A CUDA graph belongs to the thread that captured it, and no other may allocate meanwhile."""


class _NotStartedError(GraphError):
    """onnxruntime has quietly left out the provider that it was asked for."""


class _Loaded(NamedTuple):
    session: onnxruntime.InferenceSession
    target: Target
    bindings: Bindings | None


class Session:
    """Runs a serialised model. `weights` is the buffer of one that keeps them apart.

    A session that will run only a few times starts sooner without `optimise`. With
    `fixed_shapes` it may keep buffers for each shape that it is fed; see `keeps_buffers`.
    """

    def __init__(
        self,
        model: bytes,
        runtime: RuntimeOptions,
        weights: memoryview | None = None,
        *,
        optimise: bool = True,
        fixed_shapes: bool = False,
        half_precision: bool = False,
    ) -> None:
        self._graphs = runtime.cuda_graphs
        if self._graphs and not fixed_shapes:
            raise InputError(
                "CUDA graphs need inputs and outputs that are numbers of one size; turn them off"
            )
        self._runtime = runtime
        self._fixed_shapes, self._half_precision = fixed_shapes, half_precision
        self._lock = threading.Lock()
        self._load: Callable[[Target], _Loaded] | None = partial(
            self._open, model, weights, optimise=optimise
        )
        """Kept until a run has shown that the GPU works, since it holds the whole model."""
        target = choose(runtime.device)
        try:
            self._loaded = self._load(target)
        except GraphError as error:
            self._fall_back(target, error, lambda loaded: None)
        if not self.target.is_gpu:
            self._load = None

    @property
    def target(self) -> Target:
        """With device `auto`, this can turn from a GPU to the CPU at the first run."""
        return self._loaded.target

    @property
    def keeps_buffers(self) -> bool:
        return self._loaded.bindings is not None

    def run(self, feed: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        with self._lock:
            if self._load:
                return self._first_run(partial(self._run, feed=feed, outputs=outputs))
        return self._run(self._loaded, feed, outputs)

    def ops_on_cpu(self) -> dict[str, int]:
        """How many nodes of each op run there."""
        assigned = self._loaded.session.get_provider_graph_assignment_info()
        parts = (part for part in assigned if part.ep_name == CPU)
        return dict(Counter(node.op_type for part in parts for node in part.get_nodes()))

    def _first_run(self, run: Callable[[_Loaded], list[Array]]) -> list[Array]:
        """cuDNN and the kernels are loaded only when a node first needs them."""
        try:
            results = run(self._loaded)
        except GraphError as error:
            results = self._fall_back(self.target, error, run)
        self._load = None
        return results

    def _fall_back(self, target: Target, error: GraphError, action: Callable[[_Loaded], _T]) -> _T:
        """Move to the CPU if it can do what the GPU has failed at, whatever the failure's text.

        If it cannot, the graph or its rows are at fault, and the CPU's error is raised.
        """
        if not (target.is_gpu and self._load):
            raise error
        cause = str(error) if isinstance(error, _NotStartedError) else library_failure(error)
        problem = f"onnxruntime's {target.provider} cannot run the model ({cause or error})"
        if cause:
            problem += (
                f"; install the {_NEEDS[target.provider]} that onnxruntime was built for, "
                "and a build that has kernels for this GPU"
            )
        if self._runtime.device != "auto":
            if cause:
                raise InputError(f"{problem}, or use device cpu") from error
            raise error
        on_cpu = self._load(Target())
        result = action(on_cpu)
        self._loaded = on_cpu
        warnings.warn(f"running on the CPU: {problem}", stacklevel=1)
        return result

    def _run(
        self, loaded: _Loaded, feed: Mapping[str, Array], outputs: Sequence[str]
    ) -> list[Array]:
        if loaded.bindings is not None:
            return self._call(loaded.target, loaded.bindings.run, feed, outputs)
        results: list[Array] = self._call(loaded.target, loaded.session.run, outputs, feed)
        return results

    def _call(
        self, target: Target, action: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs
    ) -> _T:
        def on_its_gpu() -> _T:
            make_current(target)
            return action(*arguments, **keywords)

        try:
            return _GRAPH_THREAD.submit(on_its_gpu).result() if self._graphs else on_its_gpu()
        except Exception as error:
            raise failure(error, target) from error

    def _open(
        self, model: bytes, weights: memoryview | None, target: Target, *, optimise: bool
    ) -> _Loaded:
        providers = providers_for(
            target,
            fixed_shapes=self._fixed_shapes,
            cuda_graphs=self._graphs,
            half_precision=self._half_precision,
        )
        options = _options(self._runtime, optimise=optimise)
        try:
            with offered(weights, options):
                # With its fallback on, onnxruntime may move to the CPU in the middle of serving.
                session = self._call(
                    target,
                    onnxruntime.InferenceSession,
                    model,
                    options,
                    providers,
                    enable_fallback=False,
                )
        except GraphError as error:
            if self._graphs and "graph capture" in str(error):
                raise InputError(
                    "CUDA graphs need a model with no branches or loops, and no work left on the "
                    "CPU (see nccr inspect); turn them off"
                ) from error
            raise
        if session.get_providers()[0] != target.provider:
            raise _NotStartedError("it did not start")
        binds = self._fixed_shapes and (target.is_gpu or self._runtime.bind_on_cpu)
        return _Loaded(session, target, Bindings(session, target) if binds else None)


def _options(runtime: RuntimeOptions, *, optimise: bool) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.log_severity_level = _FATAL_ONLY  # Failures arrive as exceptions.
    options.intra_op_num_threads = runtime.threads or limited_threads() or 0
    # By default the threads spin for a while after each run, and an idle server burns its cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(runtime.spinning)))
    return options
