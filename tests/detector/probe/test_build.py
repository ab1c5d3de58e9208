import numpy as np
import pytest
from onnx import numpy_helper

from nccr import InputError
from nccr.detector.batch import Batch
from nccr.detector.graph.editor import GraphEditor
from nccr.detector.graph.load import Model
from nccr.detector.graph.noisy_copies import Perturbation
from nccr.detector.probe import build
from nccr.detector.probe.run import Probe, Route
from tests.support import graphs
from tests.support.graphs import (
    CPU,
    Graph,
    answer_and_statistics,
    cnn,
    plan_for,
    rows_for,
    run_bare,
)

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
    outputs, statistics = answer_and_statistics(Probe(plan, CPU), Batch(x))

    assert plan.route == Route(batched=batched, answers=True)
    assert len(statistics) == len(x)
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
    statistics = Probe(plan_for(model, noise), CPU).read(Batch(x))

    editor = GraphEditor(model)
    editor.expose([tap])
    clean, logits = run_bare(editor.model, x, [tap, "logits"])
    noisy = [run_bare(editor.model, x + pattern, [tap, "logits"]) for pattern in noise]
    change = np.sqrt(np.mean([((taps - clean) ** 2).mean(axes) for taps, _ in noisy], axis=0))
    width = change.shape[1]
    np.testing.assert_allclose(statistics.change[:, :width], change, atol=1e-5)
    np.testing.assert_allclose(statistics.activation[:, :width], clean.mean(axes), atol=1e-5)
    np.testing.assert_allclose(statistics.logits, logits, atol=1e-5)
    np.testing.assert_allclose(
        statistics.noisy_logits, np.mean([n for _, n in noisy], 0), atol=1e-5
    )


def test_noise_on_integers_saturates():
    model = cnn(dtype="uint8")
    statistics = Probe(plan_for(model, np.full((1, 2, 6, 6), 9.0)), CPU).read(
        Batch(np.stack([np.full((2, 6, 6), value, np.uint8) for value in (255, 100)]))
    )
    assert not statistics.change[0].any()
    assert statistics.change[1].any()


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
    np.testing.assert_array_equal(
        Probe(plan, CPU).run(Batch(x))[0]["logits"], run_bare(cnn(), x)[0]
    )


def test_a_random_model_is_refused():
    g = Graph(["n", 6])
    hidden = g.op("Relu", g.dense(g.op("Add", "x", g.op("RandomNormalLike", "x")), 6, 8))
    with pytest.raises(InputError, match="cannot be probed"):
        plan_for(g.model(g.dense(hidden, 8, 3)))


@pytest.mark.parametrize("length", [5, 12, 31])
def test_noise_is_tiled_or_cropped_to_the_row(length):
    g = Graph(["n", "time", 2])
    hidden = g.op("Tanh", g.dense("x", 2, 4), name="hidden")
    steps = g.dense(g.op("Transpose", hidden, perm=[1, 0, 2], name="time first"), 4, 3)
    model = g.model(g.op("ReduceMean", steps, axes=[0], keepdims=0))
    rng = np.random.default_rng(0)
    sample, noise, x = (rng.random(s, np.float32) for s in ((4, 12, 2), (2, 12, 2), (3, length, 2)))
    plan = build.build_probe(
        Model(model), graphs.anatomy_of(model, sample), Perturbation(noise), Batch(sample), CPU
    )
    statistics = Probe(plan, CPU).read(Batch(x))

    editor = GraphEditor(model)
    editor.expose([hidden])
    tiled = np.tile(noise, (1, 3, 1))[:, :length]
    clean, *noisy = (run_bare(editor.model, x + n, [hidden])[0] for n in (0, *tiled))
    assert plan.route.batched
    np.testing.assert_allclose(statistics.activation, clean.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(statistics.change**2, ((noisy - clean) ** 2).mean((0, 2)), atol=1e-5)


def test_a_shared_scale_is_not_batched_even_if_the_sample_hides_it():
    model = graphs.shares_a_scale()
    same = Batch(rows_for(model, 1).repeat(4, axis=0))
    plan = build.build_probe(
        Model(model), graphs.anatomy_of(model), Perturbation(np.zeros((1, 6))), same, CPU
    )
    assert not plan.route.batched
