from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from benchmarks.baselines import FOR_PICTURES, FOR_SPEECH, FOR_TRIGGERS, Lesson, mutation, published
from benchmarks.baselines.classifier import OnnxNetwork
from benchmarks.baselines.dissector import invalidity
from benchmarks.baselines.learning import auroc, sample_attacked, sources
from benchmarks.baselines.lid import estimate
from benchmarks.baselines.mahalanobis import Gaussians
from benchmarks.baselines.resynthesis import resynthesise
from benchmarks.baselines.spectra import analyse
from benchmarks.baselines.squeezing import denoise_colour, median, reduce_depth
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits, network, plain_pgd
from tests.support.graphs import Graph, saved


@pytest.fixture(scope="module", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(published, "_STEPS", 400)
        yield


def just_fooling(x, y):
    """Each row at the least of several budgets that changes its label."""
    found = []
    for budget in np.arange(0, 0.2, 0.02):
        moved = plain_pgd(network(), x, y, budget, steps=3)
        fooled = network()(torch.tensor(moved)).argmax(dim=1).numpy() != y
        found.append(moved[fooled])
        x, y = x[~fooled], y[~fooled]
    return np.concatenate(found[1:])


@pytest.fixture(scope="module")
def lesson(model_path):
    x, y = (array[FIT_ROWS][:400] for array in digits())
    return Lesson(model_path, x, y, {"pgd": just_fooling(x, y)}, noise=0.3)


@pytest.fixture(scope="module")
def unseen():
    x, y = (array[UNSEEN_ROWS][:150] for array in digits())
    return x, just_fooling(x, y)


def two_classes(folder, weights, bias):
    """A linear model of 2 by 2 pictures, whose margin for class 1 is `weights . x + bias`."""
    graph = Graph(["n", 1, 2, 2])
    hidden = graph.op("Flatten", "x")
    for matrix in np.eye(4), np.column_stack([np.zeros(4), weights]):
        hidden = graph.op("MatMul", hidden, matrix.astype(np.float32))
    return saved(graph.model(graph.op("Add", hidden, np.float32([0, bias]))), folder)


def grey(*levels):
    return np.float32(levels)[:, None, None, None] * np.ones((1, 2, 2), np.float32)


def assert_separates(baseline, clean, attacked):
    scores = baseline.score(clean)
    assert auroc(scores, baseline.score(attacked)) > 0.85
    np.testing.assert_allclose(baseline.score(clean[5:8]), scores[5:8], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["Confidence", "Model mutation", "Dissector", "Attack-as-Defense"])
def test_a_baseline_finds_rows_just_over_the_boundary(name, lesson, unseen):
    assert_separates(FOR_PICTURES[name](lesson), *unseen)


@pytest.mark.parametrize("name", ["NCCR as published", "Mahalanobis", "LID"])
def test_a_baseline_learns_what_a_gross_attack_looks_like(name, lesson):
    x, y = (array[UNSEEN_ROWS][:150] for array in digits())
    attacked = {"fgsm": plain_pgd(network(), lesson.clean, lesson.labels, 0.5, steps=1)}
    baseline = FOR_PICTURES[name](replace(lesson, attacked=attacked))
    assert_separates(baseline, x, plain_pgd(network(), x, y, 0.5, steps=1))


def test_feature_squeezing_takes_the_squeezer_that_moves_the_answer_most(tmp_path, lesson):
    model = two_classes(tmp_path, [np.log(3) / 4] * 4, 0)
    baseline = FOR_PICTURES["Feature squeezing"](replace(lesson, model=model))
    # One bit turns the grey picture black, where both classes are even. The median leaves it be.
    chance = 3**0.4 / (1 + 3**0.4)
    np.testing.assert_allclose(baseline.score(grey(0.4, 1)), [2 * (chance - 0.5), 0], atol=1e-6)


def test_confidence_tells_sure_rows_apart(tmp_path, lesson):
    baseline = FOR_PICTURES["Confidence"](
        replace(lesson, model=two_classes(tmp_path, [500] * 4, 0))
    )
    np.testing.assert_allclose(baseline.score(grey(0.5, 1)), [-1000, -2000])


def test_attack_as_defense_counts_the_steps_to_a_plane(tmp_path):
    model = two_classes(tmp_path, [1] * 4, -2)
    baseline = FOR_PICTURES["Attack-as-Defense"](
        Lesson(model, grey(0.7, 0.8), np.ones(2, int), {"a": grey(0.49)}, 0.1)
    )
    baseline.step = 0.01
    np.testing.assert_allclose(baseline.score(grey(0.525, 0.455)), [-2.5, -4.5], rtol=1e-3)
    assert baseline.passes == (2 * 4 + 2 * 6) / 2
    np.testing.assert_allclose(baseline.score(grey(0.9)), [-40], rtol=1e-3)
    assert baseline.passes == pytest.approx(2 * (4 + 6 + 21) / 3)


def test_nccr_features_are_the_mean_size_of_bounded_noise(tmp_path, lesson):
    graph = Graph(["n", 1, 2, 2])
    pixels = graph.op("Relu", graph.op("Flatten", "x"))
    model = saved(graph.model(graph.dense(pixels, 4, 2)), tmp_path)
    features = published.feature_function(replace(lesson, model=model, noise=0.2))
    found = features(grey(*np.linspace(0.3, 0.7, 200)))
    assert found.shape == (200, 4 + 2)
    # The mean size of a standard normal that is clipped at 2 is 0.781.
    assert found[:, :4].mean() == pytest.approx(0.0781, rel=0.03)


def test_lid_recovers_the_dimension_of_a_cube():
    points = np.random.default_rng(0).uniform(-1, 1, (50, 2000, 3))
    assert estimate(np.linalg.norm(points, axis=2), 80).mean() == pytest.approx(3, rel=0.07)


def test_mahalanobis_measures_to_the_nearest_class_in_deviations():
    labels = np.arange(4000) % 2
    rows = np.random.default_rng(0).normal(size=(4000, 2)) * [1, 10] + labels[:, None] * [50, 0]
    found = Gaussians(rows, labels).distance(np.array([[3, 0], [50, 20]]))
    np.testing.assert_allclose(found, [9, 4], rtol=0.1)


def test_snapshot_validity_in_both_of_its_cases():
    logits = np.log([[0.6, 0.3, 0.1]] * 2)
    validity = 1 - invalidity(logits, np.array([0, 2]))
    np.testing.assert_allclose(validity, [0.6 / (0.6 + 0.3), 1 - 0.6 / (0.1 + 0.6)])


def test_the_squeezers_remove_specks_and_keep_edges():
    edge = np.full((1, 3, 16, 16), 0.2, np.float32)
    edge[..., 8:] = 0.8
    noisy = edge + np.random.default_rng(0).normal(0, 1 / 255, edge.shape).astype(np.float32)
    assert np.std(denoise_colour(noisy) - edge) < 0.4 / 255
    np.testing.assert_array_equal(reduce_depth(noisy, bits=1), edge > 0.5)
    specked = edge.copy()
    specked[..., 3, 3] = 1
    np.testing.assert_array_equal(median(specked), edge)


@pytest.mark.parametrize("operator", ["fuzz", "shuffle", "switch", "invert"])
def test_a_mutation_reaches_every_hidden_layer(operator, model_path):
    model = onnx.load(model_path)
    mutant = mutation.mutate(model, getattr(mutation, operator), 1, np.random.default_rng(0))
    pairs = zip(model.graph.initializer, mutant.graph.initializer, strict=True)
    same = [np.array_equal(*map(numpy_helper.to_array, pair)) for pair in pairs]
    assert same[::2] == [False, False, False, True]


def test_mutants_keep_nine_tenths_of_the_accuracy(lesson):
    few = replace(lesson, clean=lesson.clean[:100], labels=lesson.labels[:100])
    models = [OnnxNetwork(few.model), *FOR_PICTURES["Model mutation"](few).mutants]
    own, *others = (np.mean(m.logits(few.clean).argmax(axis=1) == few.labels) for m in models)
    assert len(others) == 30
    assert 0.9 * own <= min(others) < own


def test_attacks_are_sampled_evenly_and_traced_to_their_rows():
    attacked = {"a": np.full(50, 0), "b": np.full(4, 1), "c": np.full(90, 2)}
    assert np.bincount(sample_attacked(attacked, 30)).tolist() == [13, 4, 13]
    assert sources(grey(0.88, 0.12), grey(0.1, 0.5, 0.9)).tolist() == [2, 0]
    with pytest.raises(ValueError, match="has none"):
        sample_attacked({})


@pytest.mark.parametrize("name", FOR_TRIGGERS)
def test_a_baseline_finds_a_bright_corner_that_overrules_the_picture(
    name, lesson, unseen, tmp_path
):
    model = onnx.load(lesson.model)
    graph = Graph(["n", 1, 8, 8])
    graph.nodes += [onnx.helper.make_node("Identity", ["x"], ["image"]), *model.graph.node]
    graph.weights += model.graph.initializer
    backdoor = np.zeros((64, 10), np.float32)
    backdoor[0, 1] = 100  # No digit has ink in this pixel.
    pull = graph.op("MatMul", graph.op("Flatten", "x"), backdoor)
    path = saved(graph.model(graph.op("Add", "logits", pull)), tmp_path)
    clean, marked = unseen[0], unseen[0].copy()
    marked[..., 0, 0] = 1
    baseline = FOR_TRIGGERS[name](replace(lesson, model=path, attacked={}))
    assert_separates(baseline, clean, marked)


def hums(count, seed, hiss):
    rng = np.random.default_rng(seed)
    tones = np.sin(2 * np.pi * rng.uniform(200, 900, (count, 1)) * np.arange(1600) / 8000)
    return (0.3 * tones + rng.normal(0, hiss, tones.shape)).astype(np.float32)


def test_meh_fest_hears_only_hiss_that_never_pauses(lesson):
    quiet, hissing = hums(1, 0, 1e-4), hums(1, 0, 1e-2)
    pausing = np.hstack([hissing[:, :1200], quiet[:, 1200:]])
    scores = FOR_SPEECH["MEH-FEST"](lesson).score(np.vstack([quiet, pausing, hissing]))
    assert scores[2] > 1000 * max(scores[:2])


def test_resynthesis_keeps_the_spectrum_but_not_the_waveform():
    x = hums(3, 0, 1e-3)
    rebuilt = resynthesise(x, bands=64)
    before, after = (analyse(torch.tensor(each)).abs() for each in (x, rebuilt))
    assert (after - before).norm() < 0.3 * before.norm()
    assert np.linalg.norm(rebuilt - x) > 0.5 * np.linalg.norm(x)


@pytest.mark.parametrize("name", ["NCCR as published", "MEH-FEST", "Resynthesis (Griffin-Lim)"])
def test_a_baseline_finds_a_faint_pattern_that_the_model_listens_for(name, tmp_path):
    pattern = np.random.default_rng(0).choice(np.float32([-1, 1]), 1600)
    graph = Graph(["n", 1600])
    match = graph.op("Add", graph.op("MatMul", "x", pattern[:, None]), np.float32([-40]))
    logits = graph.op("MatMul", graph.op("Relu", match), np.float32([[-1, 1]]))
    model, x = saved(graph.model(logits), tmp_path), hums(30, 1, 1e-3)
    attacked = x + 0.05 * pattern
    baseline = FOR_SPEECH[name](
        Lesson(model, x[:20], np.zeros(20, int), {"a": attacked[:20]}, 0.01)
    )
    assert_separates(baseline, x[20:], attacked[20:])
