"""A node without a CUDA kernel runs on the CPU, and its tensors cross the bus twice."""

import warnings
from dataclasses import replace

import numpy as np
import onnx
import pytest

import nccr
from nccr.detector.batch import Batch
from nccr.detector.detector import Detector, bundle_of
from nccr.detector.graph.load import MIN_OPSET, Model
from nccr.detector.graph.noisy_copies import Perturbation
from nccr.detector.graph.picture_filter import PictureFilter
from nccr.detector.probe.build import build_probe
from nccr.detector.probe.model_spec import analyse_model
from nccr.detector.probe.screen import with_screen
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from nccr.training.fitting.heads import FITTERS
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
# The nodes from the statistics to the p-value, by the type of their first input. The CUDA section
# of onnxruntime's docs/OperatorKernels.md, at commit 008eeb9, lists each from opset 7 on. Look a
# new one up there before adding it.
DETECTOR_KERNELS = {
    "float32": {
        *("Abs", "Add", "ArgMax", "Cast", "Clip", "Concat", "Div", "Gather", "Gemm", "Identity"),
        *("Less", "Log", "MatMul", "Mul", "Neg", "ReduceMax", "ReduceMean", "ReduceMin"),
        *(
            "ReduceSum",
            "ReduceSumSquare",
            "Relu",
            "Reshape",
            "Slice",
            "Softmax",
            "Sqrt",
            "Sub",
            "TopK",
        ),
    },
    "int64": {"Add", "Equal", "Gather", "Mul", "ReduceSum", "Reshape", "Slice"},
    "float64": {"Gather"},
    "bool": {"Cast"},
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


@pytest.fixture(scope="module")
def full_bundle(model_path, data_path):
    """It has every head that `fit` makes, and a screen."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        bundle = bundle_of(nccr.fit(model_path, data_path, 0.05, seed=0, fast=True))
    assert len(bundle.scorer.heads) == len(FITTERS)
    return bundle


@pytest.fixture
def graphs_of(monkeypatch):
    """Gives the graphs that a bundle loads: the whole detector, and then its screen."""
    loaded = []

    def recording(graph, *others, **keywords):
        loaded.append(graph)
        return Session(graph, *others, **keywords)

    def load(bundle):
        loaded.clear()
        Detector(bundle, CPU)
        return list(loaded)

    monkeypatch.setattr("nccr.detector.probe.calls.Session", recording)
    return load


def with_class_thresholds(bundle, *classes):
    by_class = dict.fromkeys(classes, bundle.calibration.scores + 1)
    return replace(bundle, calibration=replace(bundle.calibration, by_class=by_class))


def typed_ops(graph, beyond):
    """Each op that the graph has after the nodes of `beyond`, with the type of its first input."""
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph)).graph
    types = {
        value.name: value.type.tensor_type.elem_type
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return {
        (node.op_type, onnx.helper.tensor_dtype_to_np_dtype(types[node.input[0]]).name)
        for node in graph.node[len(onnx.load_from_string(beyond).graph.node) :]
    }


def test_the_features_heads_and_p_value_add_only_ops_that_have_a_cuda_kernel(
    full_bundle, graphs_of
):
    used = set()
    for bundle in (with_class_thresholds(full_bundle), with_class_thresholds(full_bundle, 1)):
        _, whole, screen = graphs_of(bundle)  # The second opinion's own graph is first.
        used |= typed_ops(whole, bundle.probe.graph) | typed_ops(screen, bundle.probe.screen)
    assert used == {(op, dtype) for dtype, ops in DETECTOR_KERNELS.items() for op in ops}


@gpu
def test_the_whole_detector_leaves_no_more_on_the_cpu_than_the_model_does(full_bundle, graphs_of):
    each = (full_bundle.probe.model, *graphs_of(with_class_thresholds(full_bundle, 1))[1:])
    bare, whole, screen = (Session(graph, RuntimeOptions("cuda")).ops_on_cpu() for graph in each)
    assert whole == screen == bare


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
