"""The model tells reddish pictures from bluish ones. The encoder gives each colour's mean."""

import numpy as np
import onnx
import pytest
import torch

import nccr
from nccr.detector.batch import Batch
from nccr.detector.detector import bundle_of, probe_of
from nccr.toolkit.autodiff.views import differentiate_detector
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.data.domain import Domain
from nccr.toolkit.encoders import dinov2
from nccr.training.fitting.heads.base import HeadFitter
from nccr.training.fitting.opinions import encoder
from tests.support.graphs import CPU, Graph, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def pictures(side, seed=0, rows=150):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 0.8, (rows, 3, 1, 1)) + rng.uniform(0, 0.2, (rows, 3, side, side))
    x[:, :, 0, :2] = 0, 1
    return x.astype(np.float32)


def model_file(folder, side, *, channels_last=False, rows="n"):
    g = Graph([rows, side, side, 3] if channels_last else [rows, 3, side, side])
    x = g.op("Transpose", "x", perm=[0, 3, 1, 2]) if channels_last else "x"
    hidden = g.op("Relu", g.op("Conv", x, np.eye(3, dtype="f")[..., None, None]))
    means = g.op("Flatten", g.op("GlobalAveragePool", hidden))
    return saved(g.model(g.op("MatMul", means, np.array([[9, -9], [0, 0], [-9, 9]], "f"))), folder)


def encoder_file(folder, shape=("n", 3, 6, 6), kept=(1, 1, 1)):
    (folder := folder / "encoder").mkdir()
    g = Graph(list(shape))
    scaled = g.op("Mul", "x", np.array(kept, "f")[:, None, None])
    return saved(g.model(g.op("GlobalAveragePool", scaled)), folder)


@pytest.mark.usefixtures("no_gradients")
@pytest.mark.parametrize("layout", [{}, {"channels_last": True}, {"rows": 1}], ids=str)
def test_a_users_encoder_learns_the_models_answers_and_needs_no_file_afterwards(layout, tmp_path):
    order, own = (0, 2, 3, 1) if "channels_last" in layout else (0, 1, 2, 3), encoder_file(tmp_path)
    model, x = model_file(tmp_path, 16, **layout), pictures(16).transpose(order)
    nccr.fit(model, x, 0.1, seed=0, encoder=own).save(tmp_path / "bundle")
    own.unlink()
    detector = nccr.load(tmp_path / "bundle")
    result = detector.check(pictures(16, seed=1).transpose(order))

    assert detector.report["second_opinion"]["source"] == own.name
    assert np.mean(result.second_opinion == result.prediction) > 0.95


@pytest.mark.usefixtures("no_gradients")
@pytest.mark.parametrize("bgr", [False, True])
def test_the_encoder_sees_normalised_rgb_whatever_the_model_takes(bgr, tmp_path, monkeypatch):
    seen, encode = [], encoder._encode

    def watched(editor, own, setup, progress):
        seen.append((setup.split.training, encode(editor, own, setup, progress)))
        return seen[0][1]

    monkeypatch.setattr(encoder, "_encode", watched)
    pixels = (pictures(6) * 255).round().astype(np.uint8).transpose(0, 2, 3, 1)
    levels = {"scale": 255, "mean": [104, 117, 123], "bgr": bgr}
    nccr.fit(model_file(tmp_path, 6), pixels, 0.1, seed=0, encoder=encoder_file(tmp_path), **levels)
    ((rows, features),) = seen
    expected = (pixels[rows].mean(axis=(1, 2)) / 255 - [0.485, 0.456, 0.406]) / [
        0.229,
        0.224,
        0.225,
    ]
    np.testing.assert_allclose(features, expected, atol=1e-3)


@pytest.mark.usefixtures("no_gradients")
def test_an_encoders_opinion_gets_four_times_a_twins_part_of_the_false_alarms(
    tmp_path, monkeypatch
):
    model, own = model_file(tmp_path, 16), encoder_file(tmp_path)

    def opinion_head():
        return bundle_of(nccr.fit(model, pictures(16), 0.1, seed=0, encoder=own)).scorer.heads[-1]

    head = opinion_head()
    monkeypatch.setattr(HeadFitter, "weight_for", lambda fitter, examples: fitter.weight)
    assert head.name == "opinion"
    shift = (opinion_head().tail_start - head.tail_start) / head.tail_scale
    assert shift == pytest.approx(np.log(4), rel=1e-3)


@pytest.mark.usefixtures("no_gradients")
def test_an_encoder_that_cannot_tell_the_classes_apart_is_called_useless(tmp_path):
    blind = encoder_file(tmp_path, kept=(0, 1, 0))
    with pytest.warns(UserWarning, match="encoder is of little use"):
        nccr.fit(model_file(tmp_path, 16), pictures(16), 0.1, seed=0, encoder=blind)


@pytest.mark.usefixtures("no_gradients")
def test_photographs_get_the_public_encoder_unless_it_is_declined_or_useless(tmp_path, monkeypatch):
    model, x = model_file(tmp_path, 96), pictures(96)
    with pytest.warns(UserWarning, match="has no encoder: huggingface_hub and safetensors cannot"):
        assert nccr.fit(model, x, 0.1).report["second_opinion"] is None

    stand_in = onnx.load(encoder_file(tmp_path, ("n", 3, "height", "width")))
    monkeypatch.setattr(dinov2, "dinov2", lambda side, **__: stand_in)
    assert nccr.fit(model, x, 0.1).report["second_opinion"]["source"] == "dinov2-small"
    assert nccr.fit(model, x, 0.1, encoder="none").report["second_opinion"] is None

    stand_in.graph.initializer[0].raw_data = np.array([0, 1, 0], "f").tobytes()
    with pytest.warns(UserWarning, match="encoder was left out"):
        assert nccr.fit(model, x, 0.1, seed=0).report["second_opinion"] is None


@pytest.mark.usefixtures("no_gradients")
def test_beside_an_encoder_a_large_models_copies_stop_early(tmp_path, monkeypatch):
    monkeypatch.setattr(Classifier, "is_large", True)
    own, x = encoder_file(tmp_path), pictures(16)
    detector = nccr.fit(model_file(tmp_path, 16), x, 0.1, seed=0, encoder=own)
    statistics = probe_of(detector).read(Batch(x))
    assert detector.report["partial_pass"]
    assert statistics.change.all()
    np.testing.assert_array_equal(statistics.noisy_logits, statistics.logits)


def test_an_adaptive_attacker_has_gradients_through_the_encoder(tmp_path, monkeypatch):
    x = pictures(16)
    with monkeypatch.context() as patch:
        patch.setattr("nccr.toolkit.extras.find_spec", lambda name: None)
        detector = nccr.fit(
            model_file(tmp_path, 16), x, 0.1, seed=0, encoder=encoder_file(tmp_path)
        )
    bundle = bundle_of(detector)
    classifier = Classifier.of_bundle(bundle, CPU)
    seen = probe_of(detector).read(classifier.sample)
    view = differentiate_detector(bundle, classifier, seen, Domain.of(x))
    rows = torch.tensor(x[2:6], requires_grad=True)
    place = [scaled.name for scaled in bundle.scorer.heads].index("opinion")
    (gradient,) = torch.autograd.grad(view.network(rows)[:, place].sum(), rows)
    assert gradient[:, 1].any()  # The model itself ignores green.


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (None, "there is no file"),
        ((1, 3, 6, 6), "any number of rows"),
        (("n", 6, 6, 3), "3, height"),
    ],
)
def test_an_encoder_that_cannot_serve_is_refused_at_once(shape, message, tmp_path):
    own = encoder_file(tmp_path, shape) if shape else "dino"
    with pytest.raises(nccr.InputError, match=message):
        nccr.fit(model_file(tmp_path, 16), "data that is never opened", encoder=own)
