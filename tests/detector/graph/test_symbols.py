import numpy as np
import pytest

from nccr.detector.graph.editor import GraphEditor
from nccr.detector.graph.load import MIN_OPSET
from nccr.detector.graph.symbols import Symbol, append, concat, evaluate
from nccr.detector.runtime.session import Session
from tests.support.graphs import CPU

X = np.random.default_rng(0).normal(0, 3, (300, 6)).astype(np.float32)
W = np.arange(12.0).reshape(2, 6)
CASES = {
    "arithmetic": (lambda x: -(x * 2.0 - 1.0) / 4.0 + x, -(X * 2 - 1) / 4 + X),
    "asinh": (lambda x: (x * x * x * 1e3).asinh(), np.arcsinh(X**3 * 1e3)),
    "linear": (lambda x: x.linear(W, np.ones(2)).relu(), np.maximum(X @ W.T + 1, 0)),
    "clip": (lambda x: x.clip(0, 1), X.clip(0, 1)),
    "slices": (lambda x: concat(x.slice(-2), x.slice(0, 1)), X[:, [4, 5, 0]]),
    "sums": (lambda x: x.sum() + x.sum_of_squares(), (X + X**2).sum(1, keepdims=True)),
    "max": (lambda x: x.max(), X.max(1, keepdims=True)),
    "top": (lambda x: x.top(2)[1], np.argsort(-X)[:, :2]),
    "lookup": (lambda x: x.argmax().lookup(W.T), W.T[X.argmax(1)]),
}


@pytest.mark.parametrize("opset", [MIN_OPSET, 9, 10, 11, 13, 17, 18, 21])
def test_every_operation_gives_what_numpy_does_at_any_opset(opset):
    editor = GraphEditor.empty()
    editor.model.opset_import[0].version = opset
    editor = GraphEditor(editor.model)
    feed = append(editor, {name: make(Symbol.rows(X)) for name, (make, _) in CASES.items()})
    got = Session(editor.model.SerializeToString(), CPU).run(feed, list(CASES))
    for value, (name, (_, wanted)) in zip(got, CASES.items(), strict=True):
        np.testing.assert_allclose(value, wanted, rtol=1e-4, atol=1e-4, err_msg=name)


def test_a_graph_gets_only_the_nodes_that_its_outputs_need_and_each_once():
    x, editor = Symbol.named("x"), GraphEditor.empty()
    shared, _ = x.log(), x.sqrt()
    append(editor, {"a": shared + shared, "b": -shared})
    assert [node.op_type for node in editor.graph.node] == ["Log", "Add", "Neg"]


@pytest.mark.parametrize("count", [0, 1, 300])
def test_evaluate_takes_any_number_of_rows(count):
    highest, doubled = evaluate(Symbol.rows(X[:count]).max(), Symbol.rows(X[:count]) * 2.0)
    np.testing.assert_array_equal(highest, X[:count].max(1, keepdims=True))
    np.testing.assert_array_equal(doubled, 2 * X[:count])
