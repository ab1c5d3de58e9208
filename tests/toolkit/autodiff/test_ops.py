"""Every op against onnxruntime."""

import numpy as np
import pytest
import torch
from onnx import helper

from nccr.detector.graph.index import walk
from nccr.toolkit.autodiff.interpreter import Interpreter
from nccr.toolkit.autodiff.ops import OPS, key_of
from tests.support.graphs import Graph, rows_for, run_bare
from tests.toolkit.autodiff.cases import basic, control, exported, quantised, recurrent
from tests.toolkit.autodiff.cases.common import SHAPE

EXACT = basic.CASES + control.CASES + exported.CASES + recurrent.CASES


def model_of(build, opset):
    g = Graph(SHAPE, opset=opset)
    centred = g.op("Sub", g.op("Mul", "x", np.float32(6)), np.float32(3))
    model = g.model(build(g, centred))
    domains = {node.domain for node in g.nodes} - {entry.domain for entry in model.opset_import}
    model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in domains)
    return model


def both_answers(build, opset):
    """The interpreter's and onnxruntime's, once the gradient is seen to reach the input."""
    model = model_of(build, opset)
    rows = rows_for(model, count=1)
    x = torch.tensor(rows, requires_grad=True)
    got = Interpreter(model, model.graph.output[0].name)(x)
    (gradient,) = torch.autograd.grad(got.square().sum(), x)
    assert gradient.isfinite().all()
    assert gradient.any()
    return got.detach().numpy(), run_bare(model, rows)[0]


@pytest.mark.parametrize(("build", "opset"), EXACT)
def test_an_op_agrees_with_onnxruntime_and_has_a_gradient(build, opset):
    np.testing.assert_allclose(*both_answers(build, opset), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("build", "opset"), quantised.CASES)
def test_a_quantised_op_agrees_with_onnxruntime_and_has_a_gradient(build, opset):
    """A value that lies on a tie can round either way, so a few may be one step off."""
    got, want = both_answers(build, opset)
    np.testing.assert_allclose(got, want, atol=1.01 * quantised.STEP)
    assert np.abs(got - want).mean() < quantised.STEP / 20


def test_every_op_has_a_case():
    nodes = [node for case in EXACT + quantised.CASES for node in model_of(*case.values).graph.node]
    assert {key_of(inner) for node in nodes for inner in walk(node)} == set(OPS)
