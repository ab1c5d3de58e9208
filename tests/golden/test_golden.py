from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import nccr
from nccr.detector.bundle.archive import FORMAT_VERSION
from nccr.detector.detector import bundle_of


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
@pytest.mark.parametrize("saved_again", [False, True])
def test_every_format_gives_its_recorded_verdicts(version, saved_again, tmp_path):
    path = Path(__file__).with_name(f"format-{version}.nccr")
    expected = np.load(path.with_suffix(".npz"))
    detector = nccr.load(path)
    if saved_again:
        detector.save(tmp_path / "copy")
        detector = nccr.load(tmp_path / "copy")
    result = detector.check(expected["x"])

    assert set(expected["reason"]) == {"", "adversarial", "atypical", "out_of_range"}
    for column in {"prediction", "flagged", "reason", "second_opinion"} & set(expected):
        np.testing.assert_array_equal(getattr(result, column), expected[column])
    # Another processor may move a score past one of the 315 calibration scores.
    np.testing.assert_allclose(result.p_value, expected["p_value"], atol=0.004)
    np.testing.assert_allclose(result.outputs["logits"], expected["logits"], rtol=1e-3, atol=1e-3)
    assert detector.fpr == detector.report["threshold"]["fpr"] == 0.05


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_every_formats_optional_members(version, tmp_path):
    path = Path(__file__).with_name(f"format-{version}-extras.nccr")
    expected = np.load(path.with_suffix(".npz"))
    nccr.load(path).save(tmp_path / "copy")
    detector = nccr.load(tmp_path / "copy")
    result = detector.check({name: expected[name] for name in ("x", "gain")})

    assert {"weights.bin", "noise.npy", "replay/input_1.npy"} < set(ZipFile(path).namelist())
    assert bundle_of(detector).preprocessing == {"scale": 8, "sample_rate": 8000}
    np.testing.assert_allclose(result.p_value, expected["p_value"], atol=0.01)
    np.testing.assert_allclose(result.outputs["logits"], expected["logits"], atol=1e-4)


def test_format_4_keeps_its_class_thresholds_and_its_attacks():
    bundle = bundle_of(nccr.load(Path(__file__).with_name("format-4.nccr")))
    caught = {name: bundle.calibration.flags(rows).sum() for name, rows in bundle.attacks.items()}

    assert bundle.calibration.by_class
    assert bundle.probe.opinion
    assert bundle.scorer.likeness
    assert caught == {each["name"]: each["caught"]["count"] for each in bundle.report["attacks"]}
