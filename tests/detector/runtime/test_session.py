import threading

import numpy as np
import pytest

import nccr
from nccr import InputError
from nccr.detector.detector import probe_of
from nccr.detector.errors import OutOfMemoryError
from nccr.detector.runtime import session
from nccr.detector.runtime.devices import CUDA, Target
from nccr.detector.runtime.failures import GraphError
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from nccr.serving.errors import status_of
from tests.support.graphs import CPU, Graph, mlp

GRAPHS = RuntimeOptions("cuda", cuda_graphs=True)


def test_a_model_that_outgrows_memory_says_so():
    g = Graph([1], "int64")
    model = g.model(g.op("ConstantOfShape", "x")).SerializeToString()
    with pytest.raises(OutOfMemoryError, match="ran out of memory") as caught:
        Session(model, CPU).run({"x": np.array([2**50])}, [])
    assert status_of(caught.value)[0].name == "RESOURCE_EXHAUSTED"


def test_other_failures_keep_their_text():
    with pytest.raises(GraphError, match="invalid dimensions"):
        Session(mlp().SerializeToString(), CPU).run({"x": np.ones((1, 5), "f")}, [])


def test_the_nodes_on_the_cpu_are_counted():
    model = mlp("Erf").SerializeToString()
    assert Session(model, CPU).ops_on_cpu() == {"Gemm": 2, "Erf": 1}


def test_cuda_graphs_need_fixed_shapes():
    with pytest.raises(InputError, match="numbers of one size"):
        Session(mlp().SerializeToString(), GRAPHS)


def test_with_cuda_graphs_all_sessions_run_on_one_thread(monkeypatch):
    monkeypatch.setattr(session, "choose", lambda device: Target())
    threads, run = set(), session.onnxruntime.InferenceSession.run

    def noting(*arguments):
        threads.add(threading.current_thread())
        return run(*arguments)

    monkeypatch.setattr(session.onnxruntime.InferenceSession, "run", noting)
    for _ in range(2):
        graph = Session(mlp().SerializeToString(), GRAPHS, fixed_shapes=True)
        graph.run({"x": np.ones((1, 6), "f")}, ["logits"])
    assert len(threads) == 1
    assert threading.current_thread() not in threads


NODE = "Non-zero status code returned while running Conv node. Name:'conv' Status Message: "
NO_KERNEL = "CUDA error cudaErrorNoKernelImageForDevice:no kernel image is available"
NO_CUDNN = "cuDNN is unavailable or disabled for CUDA Execution Provider: libcudnn.so.9"


@pytest.fixture
def broken_gpu(monkeypatch):
    """Makes CUDA seem to start, and fail with a given text when a session `opens` or `runs`."""

    def install(when, text):
        class Failing(session.onnxruntime.InferenceSession):
            def __init__(self, model, options, providers, **rest):
                self.wanted = [name for name, _ in providers]
                self.fail_if("opens")
                super().__init__(model, options, providers[-1:], **rest)

            def get_providers(self):
                return self.wanted

            def run(self, *arguments):
                self.fail_if("runs")
                return super().run(*arguments)

            def fail_if(self, now):
                if now == when and CUDA in self.wanted:
                    raise RuntimeError(NODE + text)

        monkeypatch.setattr(session.onnxruntime, "InferenceSession", Failing)
        monkeypatch.setattr(session, "choose", lambda device: Target(CUDA))

    return install


@pytest.mark.parametrize("when", ["opens", "runs"])
@pytest.mark.parametrize("text", [NO_KERNEL, NO_CUDNN, "a text that no release has had"])
def test_auto_leaves_a_gpu_that_cannot_run_the_model_and_says_why(
    golden_path, golden_rows, broken_gpu, when, text
):
    broken_gpu(when, text)
    with pytest.warns(UserWarning, match=f"running on the CPU.*{text}"):
        detector = nccr.load(golden_path)
    assert probe_of(detector).target == Target()
    assert detector.check(golden_rows["x"]).reason.tolist() == golden_rows["reason"].tolist()


@pytest.mark.parametrize("when", ["opens", "runs"])
@pytest.mark.parametrize(
    "text", [NO_KERNEL, NO_CUDNN, "CUDNN_FE failure 8: HEURISTIC_QUERY_FAILED"]
)
def test_a_gpu_that_was_asked_for_fails_with_the_right_advice(golden_path, broken_gpu, when, text):
    broken_gpu(when, text)
    with pytest.raises(InputError, match=f"{text}.*install the CUDA and cuDNN.*use device cpu"):
        nccr.load(golden_path, device="cuda")


def test_rows_that_the_cpu_refuses_too_do_not_cost_the_gpu(broken_gpu):
    broken_gpu("never", "")
    graph = Session(mlp().SerializeToString(), RuntimeOptions())
    with pytest.raises(GraphError, match="invalid dimensions"):
        graph.run({"x": np.ones((1, 5), "f")}, ["logits"])
    graph.run({"x": np.ones((1, 6), "f")}, ["logits"])
    assert graph.target == Target(CUDA)
