import numpy as np
import pytest
from onnx import numpy_helper

from nccr import InputError
from nccr.detector.graph.editor import GraphEditor
from nccr.detector.probe import build
from nccr.detector.probe.run import Probe, Route
from tests.support import graphs
from tests.support.graphs import CPU, Graph, cnn, plan_for, rows_for, run_bare

MODELS = {
    "free batch": (cnn(), True),
    "opset 7": (cnn(opset=7), True),
    "opset 21": (cnn(opset=21), True),
    "batch 1 in a Reshape": (cnn(batch=1, flat_shape=[1, 20]), True),
    "batch 1 beside a -1": (cnn(batch=1, flat_shape=[1, -1]), True),
    "batch 4": (cnn(batch=4, flat_shape=[4, 20]), True),
    "float16": (cnn(dtype="float16"), True),
    "uint8": (cnn(dtype="uint8"), True),
    "channels last": (graphs.channels_last(), True),
    "label first": (graphs.label_first(), True),
    "one sigmoid": (graphs.mlp(classes=1, head="Sigmoid"), True),
    "dynamic quantisation": (graphs.shares_a_scale(), False),
    "dynamic quantisation, batch 3": (graphs.shares_a_scale(batch=3), False),
    "class token": (graphs.baked_token(), False),
}


@pytest.mark.parametrize(("model", "batched"), MODELS.values(), ids=MODELS)
def test_the_client_gets_the_untouched_answer(model, batched):
    plan = plan_for(model)
    x = rows_for(model, count=70, seed=2)
    outputs, readings = Probe(plan, CPU).run(x)

    assert plan.route == Route(batched=batched, answers=True)
    assert len(readings) == len(x)
    for got, expected in zip(outputs.values(), run_bare(model, x), strict=True):
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    ("model", "tap", "axes"),
    [
        (cnn(), "first", (2, 3)),
        (graphs.channels_last(), "hidden", (1, 2)),
        (graphs.baked_token(), "hidden", (1,)),
        (graphs.mlp(), "hidden", ()),
    ],
)
def test_the_readings_follow_their_definition(model, tap, axes, copies):
    x = rows_for(model, seed=2)
    noise = np.random.default_rng(3).normal(0, 0.1, (copies, *x.shape[1:])).astype(np.float32)
    _, readings = Probe(plan_for(model, noise), CPU).run(x)

    editor = GraphEditor(model)
    editor.expose([tap])
    clean, logits = run_bare(editor.model, x, [tap, "logits"])
    noisy = [run_bare(editor.model, x + pattern, [tap, "logits"]) for pattern in noise]
    change = np.sqrt(np.mean([((taps - clean) ** 2).mean(axes) for taps, _ in noisy], axis=0))
    width = change.shape[1]
    np.testing.assert_allclose(readings.change[:, :width], change, atol=1e-5)
    np.testing.assert_allclose(readings.activation[:, :width], clean.mean(axes), atol=1e-5)
    np.testing.assert_allclose(readings.logits, logits, atol=1e-5)
    np.testing.assert_allclose(readings.noisy_logits, np.mean([n for _, n in noisy], 0), atol=1e-5)


def test_noise_on_integers_saturates():
    model = cnn(dtype="uint8")
    _, readings = Probe(plan_for(model, np.full((1, 2, 6, 6), 9.0)), CPU).run(
        np.stack([np.full((2, 6, 6), value, np.uint8) for value in (255, 100)])
    )
    assert not readings.change[0].any()
    assert readings.change[1].any()


def test_a_rewrite_that_moves_the_answer_is_not_trusted_with_it(monkeypatch):
    rewrite = build._rewrite

    def faulty(*arguments, **options):
        model = rewrite(*arguments, **options)
        weight = model.graph.initializer[0]
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * 1.01, weight.name))
        return model

    monkeypatch.setattr(build, "_rewrite", faulty)
    plan, x = plan_for(cnn()), rows_for(cnn(), seed=2)
    assert plan.route == Route(batched=True, answers=False)
    np.testing.assert_array_equal(Probe(plan, CPU).run(x)[0]["logits"], run_bare(cnn(), x)[0])


def test_a_random_model_is_refused():
    g = Graph(["n", 6])
    hidden = g.op("Relu", g.dense(g.op("Add", "x", g.op("RandomNormalLike", "x")), 6, 8))
    with pytest.raises(InputError, match="cannot be probed"):
        plan_for(g.model(g.dense(hidden, 8, 3)))
