import threading

import numpy as np
import pytest

from nccr import InputError
from nccr.detector.errors import OutOfMemoryError
from nccr.detector.runtime import session
from nccr.detector.runtime.devices import CUDA, TENSORRT, Target
from nccr.detector.runtime.failures import GraphError, failure
from nccr.detector.runtime.providers import providers_for
from nccr.detector.runtime.session import Placement, Session
from nccr.serving.errors import status_of
from tests.support.graphs import CPU, Graph, mlp

GRAPHS = Placement("cuda", cuda_graphs=True)


def test_a_model_that_outgrows_memory_says_so():
    g = Graph([1], "int64")
    model = g.model(g.op("ConstantOfShape", "x")).SerializeToString()
    with pytest.raises(OutOfMemoryError, match="ran out of memory") as caught:
        Session(model, CPU).run({"x": np.array([2**50])}, [])
    assert status_of(caught.value)[0].name == "RESOURCE_EXHAUSTED"


@pytest.mark.parametrize(
    "text",
    [
        "CUDA failure 2: out of memory ; GPU=1",
        "CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED",
        "Available memory of 0 is smaller than requested bytes of 256",
    ],
)
def test_a_full_gpu_is_named(text):
    assert "GPU 1 ran out of memory" in str(failure(RuntimeError(text), Target(CUDA, 1)))


def test_other_failures_keep_their_text():
    with pytest.raises(GraphError, match="invalid dimensions"):
        Session(mlp().SerializeToString(), CPU).run({"x": np.ones((1, 5), "f")}, [])


def test_the_nodes_on_the_cpu_are_counted():
    model = mlp("Erf").SerializeToString()
    assert Session(model, CPU).ops_on_cpu() == {"Gemm": 2, "Erf": 1}


def test_tf32_is_off_and_every_provider_is_on_the_chosen_gpu(monkeypatch):
    environment = {}
    monkeypatch.setattr("os.environ", environment)
    tensorrt, cuda, _ = providers_for(Target(TENSORRT, 3), fixed_shapes=True, cuda_graphs=False)
    assert (tensorrt[1]["device_id"], cuda[1]["device_id"], cuda[1]["use_tf32"]) == ("3", "3", "0")
    assert environment == {"NVIDIA_TF32_OVERRIDE": "0"}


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
