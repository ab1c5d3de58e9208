import numpy as np
import pytest

from nccr.analysis.studies.robustness.lipschitz import NoBoundError, lipschitz_bound
from tests.support.graphs import Graph, cnn, reloaded, rows_for, run_bare
from tests.support.studies import two_layers


def bound_of(model, folder):
    return lipschitz_bound(reloaded(model, folder), model.graph.output[0].name, rows_for(model, 1))


def test_layers_multiply_their_largest_sums(tmp_path):
    assert bound_of(two_layers([[1, -1], [2, 1]], [[1, 0], [-4, 3]]), tmp_path) == 3 * 5


def test_branches_add_and_scales_count(tmp_path):
    g, f = Graph(["n", 2, 3, 3]), np.float32
    x = g.op("Div", "x", f(0.5))  # 2
    inner = g.op("Conv", x, np.full((2, 2, 1, 1), -1.5, f))  # 6
    ones = np.ones(2, f)
    inner = g.op("BatchNormalization", inner, ones * 4, ones, ones, f([4, 16]), epsilon=0.0)  # 12
    joined = g.op("Add", g.op("Sigmoid", inner), x)  # 3 + 2
    flat = g.op("Flatten", g.op("GlobalAveragePool", joined))
    logits = g.op("Gemm", flat, f([[1, 2], [0, 1], [0, 1]]), transB=1)  # 15
    assert bound_of(g.model(logits), tmp_path) == pytest.approx(15)


def test_no_pair_of_rows_beats_it(tmp_path):
    x = rows_for(model := cnn(), 50)
    (logits,) = run_bare(model, x)
    moved, answered = (np.abs(np.diff(v.reshape(50, -1), axis=0)).max(axis=1) for v in (x, logits))
    assert 0 < (answered / moved).max() <= bound_of(model, tmp_path)


def test_a_product_of_two_live_tensors_has_none(tmp_path):
    g = Graph(["n", 2])
    with pytest.raises(NoBoundError, match="Mul"):
        bound_of(g.model(g.dense(g.op("Mul", "x", g.dense("x", 2, 2)), 2, 2)), tmp_path)
