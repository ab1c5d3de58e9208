import pytest
from onnx import TensorProto, helper

from nccr import InputError
from tests.support.graphs import Graph, mlp, plan_for, reloaded


def with_op(op, domain):
    model = mlp(op)
    next(node for node in model.graph.node if node.op_type == op).domain = domain
    if domain:
        model.opset_import.append(helper.make_opsetid(domain, 1))
    return model


def in_a_branch():
    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, ["x"], [op])], op, [], [result])

    g = Graph(["n", 6])
    x = g.op("If", True, then_branch=branch("Identity"), else_branch=branch("RandomFlip"))
    return g.model(g.dense(g.op("Relu", g.dense(x, 6, 8)), 8, 3))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (with_op("StatelessRandomUniformV2", ""), "StatelessRandomUniformV2"),
        (with_op("Relu", "com.example"), r"Relu \(domain com.example\)"),
        (in_a_branch(), "RandomFlip"),
    ],
)
def test_it_is_named_with_no_advice_on_opsets(tmp_path, model, name):
    with pytest.raises(InputError, match=f"{name}, which is not an ONNX op") as caught:
        reloaded(model, tmp_path)
    assert "opset" not in str(caught.value)


def test_onnxruntimes_own_ops_are_taken(tmp_path):
    assert (
        plan_for(reloaded(with_op("FastGelu", "com.microsoft"), tmp_path)).model_spec.classes == 3
    )
