import weakref

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from nccr.detector.errors import NoGradientsError
from nccr.toolkit.autodiff.interpreter import Interpreter
from nccr.toolkit.autodiff.ops import OPS
from tests.support.graphs import Graph

ZERO, ONE = np.float32(0), np.float32(1)


def run(g, output, values):
    """The output and the gradient of its sum."""
    x = torch.tensor(values, requires_grad=True)
    y = Interpreter(g.model(output), output)(x)
    return y.tolist(), torch.autograd.grad(y.sum(), x)[0].tolist()


def test_unknown_ops_are_named_with_their_domain():
    g = Graph([2])
    y = g.op("Relu", g.op("Atan", "x"), domain="custom")
    with pytest.raises(NoGradientsError, match=r"lacks these ops: Atan, custom\.Relu$"):
        Interpreter(g.model(y), y)


def test_an_unknown_op_in_a_branch_is_named():
    g, inner = Graph([2]), Graph([2])
    branch = inner.model(inner.op("Atan", "x")).graph
    del branch.input[:]
    y = g.op("If", True, then_branch=branch, else_branch=branch)
    with pytest.raises(NoGradientsError, match=r"lacks these ops: Atan$"):
        Interpreter(g.model(y), y)


def test_what_the_output_does_not_need_is_ignored():
    g = Graph([2])
    g.op("Atan", g.op("Gather", np.array(["cat", "dog"]), 0))
    assert run(g, g.op("Neg", "x"), [1.0, 2.0]) == ([-1, -2], [-1, -1])


def test_further_inputs_are_given_by_name():
    g = Graph([2])
    model = g.model(g.op("Where", "mask", "x", "fill", name="y"))
    model.graph.input.extend(
        helper.make_tensor_value_info(name, element, [2])
        for name, element in (("mask", TensorProto.BOOL), ("fill", TensorProto.FLOAT))
    )
    interpreter = Interpreter(model, "y")
    others = {"mask": torch.tensor([True, False]), "fill": torch.tensor([7.0, 8.0])}
    assert interpreter(torch.ones(2), others).tolist() == [1, 8]
    with pytest.raises(NoGradientsError, match="no value for the tensor 'mask'"):
        interpreter(torch.ones(2))


@pytest.mark.filterwarnings("error")
def test_external_weights_are_used_in_place_even_if_read_only():
    g = Graph([2])
    model = g.model(g.op("Mul", "x", np.zeros(2, np.float32), name="y"))
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", "weights.bin"), ("offset", "4"), ("length", "8")):
        tensor.external_data.add(key=key, value=value)
    buffer = np.float32([0, 2, 3])
    interpreter = Interpreter(model, "y", buffer.view(np.uint8).data.toreadonly())
    assert interpreter(torch.ones(2)).tolist() == [2, 3]
    buffer[1] = 5
    assert interpreter(torch.ones(2)).tolist() == [5, 3]


def test_a_value_is_freed_after_its_last_use(monkeypatch):
    made, alive = [], []

    def watched(node, *inputs):
        alive.append(sum(reference() is not None for reference in made))
        y = -inputs[0]
        made.append(weakref.ref(y))
        return y

    monkeypatch.setitem(OPS, "Neg", watched)
    g = Graph([2])
    constant = g.op("Neg", g.op("Neg", g.op("Neg", ONE)))
    y = g.op("Neg", g.op("Neg", g.op("Neg", g.op("Add", "x", constant))))
    Interpreter(g.model(y), y)(torch.ones(2))
    assert alive == [0, 1, 1, 1, 2, 2]


def test_a_constant_that_a_later_constant_reads_is_kept_for_the_input_too():
    g = Graph([1])
    shared = g.op("Neg", ONE)
    y = g.op("Add", g.op("Mul", "x", shared), g.op("Abs", shared))
    assert run(g, y, [3.0]) == ([-2], [-1])


def test_local_functions_are_run():
    g = Graph([1])
    model = g.model(g.op("Twice", "x", domain="local", name="y"))
    nodes = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(
        helper.make_function("local", "Twice", ["a"], ["b"], nodes, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("local", 1))
    assert Interpreter(model, "y")(torch.ones(1)).tolist() == [2]


def test_an_integer_input_keeps_integer_arithmetic():
    g = Graph([2], "uint8")
    assert run(g, g.op("Div", "x", np.uint8(2)), [5.0, 8.0]) == ([2, 4], [0.5, 0.5])


def test_half_precision_is_not_rounded():
    g = Graph([1])
    assert run(g, g.op("Cast", "x", to=TensorProto.FLOAT16), [4097.0]) == ([4097], [1])


@pytest.mark.parametrize(
    ("element", "values"),
    [
        (TensorProto.INT8, [-128, 1, 127]),
        (TensorProto.UINT8, [0, 1, 255]),
        (TensorProto.INT4, [-8, 1, 7]),
    ],
)
def test_quantisation_passes_the_gradient_and_a_trace_of_it_once_saturated(element, values):
    g = Graph([3], opset=21)
    zero = numpy_helper.to_array(helper.make_tensor("zero", element, [], [0]))
    y = g.op("QuantizeLinear", "x", np.float32(0.5), zero)
    assert run(g, y, [-np.inf, 0.6, 500.0]) == (values, [2**-9, 2, 2**-9])


@pytest.mark.parametrize(
    ("comparison", "branches", "slope"),
    [("Greater", (ONE, -ONE), 2), ("Less", (ONE, ZERO), -1), ("Less", (-ONE, ONE), 2)],
)
def test_a_binariser_slopes_the_way_it_steps(comparison, branches, slope):
    g = Graph([2])
    y = g.op("Where", g.op(comparison, "x", ZERO), *branches)
    assert run(g, y, [-3.0, 3.0])[1] == [slope, slope]


def test_a_gate_keeps_its_true_gradient():
    g = Graph([2])
    gate = g.op("Cast", g.op("Greater", "x", ZERO), to=TensorProto.FLOAT)
    assert run(g, g.op("Mul", "x", gate), [-3.0, 3.0]) == ([0, 3], [0, 1])


def test_an_attention_mask_has_no_slope():
    g = Graph([2])
    mask = g.op("Where", g.op("Greater", "x", ZERO), ZERO, np.float32(-np.inf))
    assert run(g, g.op("Exp", g.op("Add", "x", mask)), [-3.0, 1e-9]) == ([0, 1], [0, 1])
