import json

import numpy as np
import pytest

import nccr
from nccr.detector.detector import bundle_of
from tests.support import graphs
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits, network, plain_pgd

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = (array[UNSEEN_ROWS] for array in digits())


def head_names(detector):
    return [head.name for head in bundle_of(detector).scorer.heads]


def test_unseen_clean_rows_are_flagged_at_about_the_rate(fitted):
    assert 0.015 < fitted.check(X).flagged.mean() < 0.1


def test_an_attack_from_elsewhere_is_caught_as_often_as_reported(fitted):
    result = fitted.check(plain_pgd(network(), X, Y, 62 / 255))
    fooled = result.prediction != Y
    (reported,) = (a["caught"] for a in fitted.report["attacks"] if a["name"] == "PGD 62/255")
    assert fooled.sum() > 200
    assert (result.reason[fooled] == "adversarial").mean() > 0.45
    assert result.flagged[fooled].mean() == pytest.approx(reported["rate"], abs=0.15)


def test_the_report_covers_each_attack_on_held_out_rows(fitted):
    report = json.loads(json.dumps(fitted.report))
    assert head_names(fitted) == ["attack", "margin", "novelty", "profile", "opinion"]
    families = [attack["name"].split()[0] for attack in report["attacks"]]
    assert set(families) == {
        *("FGSM", "PGD", "DeepFool", "C&W", "JSMA"),
        *("JPEG", "Resized", "Smoothed", "Low-resolution", "Usual-margin"),
    }
    assert all(a["caught"]["rows"] >= 30 or a["tried"] >= 120 for a in report["attacks"])
    assert families.count("PGD") >= 3
    held_out = report["rows"]["held_out"]
    assert report["false_alarms"]["clean"]["rows"] == held_out == 135
    assert all(a["caught"]["rows"] <= a["tried"] <= held_out for a in report["attacks"])
    x, y = (array[FIT_ROWS] for array in digits())
    assert report["data"]["accuracy"] == (fitted.check(x).prediction == y).mean() > 0.9


def test_the_seed_repeats_a_fit_and_is_not_recorded(model_path, data_path, tmp_path):
    seed = 918273645546372819
    first, second = (
        nccr.fit(model_path, data_path, 0.05, seed=seed, epsilon=[0.2]) for _ in range(2)
    )
    np.testing.assert_array_equal(first.check(X).p_value, second.check(X).p_value)
    assert first.report["attacks"][0]["name"] == "FGSM 51/255"
    first.save(tmp_path / "bundle")
    assert str(seed).encode() not in (tmp_path / "bundle").read_bytes()


@pytest.mark.usefixtures("no_gradients")
class TestWithoutTorch:
    def test_it_says_what_it_left_out(self, model_path):
        with pytest.warns(UserWarning, match="attack head is left out.*train extra"):
            detector = nccr.fit(model_path, digits()[0][FIT_ROWS], 0.05)
        assert head_names(detector) == ["margin", "novelty", "profile"]
        assert detector.report["attacks"] == []
        assert detector.report["data"]["accuracy"] is None

    def test_without_a_seed_the_noise_is_new(self, model_path, data_path):
        probes = (bundle_of(nccr.fit(model_path, data_path, noise=[0.1])).probe for _ in range(2))
        assert len({probe.graph for probe in probes}) == 2

    def test_noise_scales_and_copies(self, model_path, data_path):
        detector = nccr.fit(model_path, data_path, noise=[0.1, 0.2], copies=2)
        assert detector.report["noise"] == [0.1, 0.2, 0.1, 0.2]

    def test_wrong_labels_or_scaling_are_noticed(self, model_path):
        with pytest.warns(UserWarning, match="accuracy on this data is only"):
            nccr.fit(model_path, (X, Y[::-1]), 0.05)
        with pytest.warns(UserWarning, match="of rows in one class"):
            nccr.fit(model_path, X / 255, 0.05)

    def test_a_head_that_lacks_data_is_off(self, model_path):
        with pytest.warns(UserWarning, match="profile head.*is off"):
            assert head_names(nccr.fit(model_path, X[:110], 0.1)) == ["margin", "novelty"]


def test_an_op_without_gradients_is_named_and_the_rest_is_fitted(tmp_path):
    model = graphs.mlp("Atan")
    with pytest.warns(UserWarning, match="lacks these ops: Atan"):
        detector = nccr.fit(graphs.saved(model, tmp_path), graphs.rows_for(model, 300), 0.05)
    assert head_names(detector) == ["pattern", "margin", "novelty", "profile"]


@pytest.mark.parametrize(
    "model",
    [graphs.cnn(dtype="uint8"), graphs.cnn(dtype="float16"), graphs.mlp(classes=1, head="Sigmoid")],
    ids=["uint8", "float16", "one sigmoid"],
)
def test_other_kinds_of_model_fit_save_and_answer(model, tmp_path):
    x = graphs.rows_for(model, 150)
    detector = nccr.fit(graphs.saved(model, tmp_path), x, 0.1, seed=0, epsilon=[0.3])
    detector.save(tmp_path / "bundle")
    result = nccr.load(tmp_path / "bundle").check(x)

    (scores,) = graphs.run_bare(model, x)
    expected = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0.5
    np.testing.assert_array_equal(result.prediction, expected)
    assert {"attack", "columns"} & set(head_names(detector))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fpr": 1}, "1% is 0.01"),
        ({"fpr": 0.001}, "too few rows"),
        ({"seed": -1}, "seed"),
        ({"noise": [None]}, "noise must be a list of values, each a number"),
        ({"epsilon": "8/0"}, "epsilon must be a list of values, each a number"),
        ({"fpr": "1%"}, "fpr must be a number"),
        ({"copies": 0}, "copies must be a whole number from 1 to 32"),
        ({"copies": 20, "noise": [0.1, 0.2]}, "noisy copies in all, not 40"),
        ({"epsilon": [8]}, "such as 8/255"),
    ],
)
def test_bad_settings(model_path, data_path, options, message):
    with pytest.raises(nccr.InputError, match=message):
        nccr.fit(model_path, data_path, **options)


def test_arguments_of_the_wrong_kind(model_path):
    with pytest.raises(nccr.InputError, match="path of an ONNX file, not Sequential"):
        nccr.fit(network(), X)
    with pytest.raises(nccr.InputError, match=r"tuple \(x, y\), .*not list"):
        nccr.fit(model_path, [X, Y])
