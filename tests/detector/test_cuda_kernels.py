"""A node without a CUDA kernel runs on the CPU, and its tensors cross the bus twice."""

import numpy as np
import onnx
import pytest

from nccr.detector.batch import Batch
from nccr.detector.graph.load import MIN_OPSET, Model
from nccr.detector.graph.noisy_copies import Perturbation
from nccr.detector.graph.picture_filter import PictureFilter
from nccr.detector.probe.build import build_probe
from nccr.detector.probe.model_spec import analyse_model
from nccr.detector.probe.screen import with_screen
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from tests.support import graphs
from tests.support.gpu import gpu
from tests.support.graphs import CPU, Graph, cnn, plan_for

# The CUDA provider of onnxruntime 1.32 takes each of these at every opset up to the last: in
# float32, and those that only move or cast values in any type. Check a new op before adding it.
LAST_OPSET = 28
HAVE_KERNELS = {
    *("Add", "Cast", "Clip", "Concat", "Conv", "Gather", "Log", "MatMul"),
    *("Mul", "Pad", "ReduceMean", "Reshape", "Shape", "Sqrt", "Transpose"),
}
OPSETS = range(MIN_OPSET, LAST_OPSET + 1)


def filtered(model, *, channels_first=True):
    blur = PictureFilter(np.full((2, 2, 5, 5), 0.02), np.zeros(2), channels_first)
    plan = plan_for(model, filter=blur)
    return with_screen(plan, blur, 1, Batch(graphs.rows_for(model)), CPU)


def of_any_length():
    g = Graph(["n", "time", 3])
    hidden = g.op("Relu", g.dense("x", 3, 4))
    pooled = g.op("ReduceMean", g.dense(hidden, 4, 5), axes=[1], keepdims=0)
    model = Model(g.model(g.dense(pooled, 5, 2)))
    rows = Batch(np.random.default_rng(0).random((4, 9, 3), np.float32))
    return build_probe(model, analyse_model(model, rows), Perturbation(rows.x[:1] / 9), rows, CPU)


def added_ops(plan):
    both = filter(None, (plan.graph, plan.screen))
    nodes = [node for graph in both for node in onnx.load_from_string(graph).graph.node]
    return {node.op_type for node in nodes if node.name.startswith("nccr/")}


def test_the_probe_adds_only_ops_that_have_a_cuda_kernel():
    plans = [filtered(cnn(opset=opset, dtype="uint8")) for opset in OPSETS]
    plans += [filtered(graphs.channels_last(), channels_first=False), of_any_length()]
    plans += [plan_for(graphs.baked_token()), plan_for(cnn(dtype="float16"))]
    assert set().union(*map(added_ops, plans)) == HAVE_KERNELS


@gpu
@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_the_probe_leaves_no_more_on_the_cpu_than_the_model_does(opset, dtype):
    plan = filtered(cnn(opset=opset, dtype=dtype))
    each = (plan.model, plan.graph, plan.screen)
    bare, probe, screen = (Session(graph, RuntimeOptions("cuda")).ops_on_cpu() for graph in each)
    assert probe == screen == bare


@gpu
def test_an_op_without_a_kernel_is_reported():
    model = graphs.mlp("Asinh").SerializeToString()
    assert Session(model, RuntimeOptions("cuda")).ops_on_cpu() == {"Asinh": 1}
