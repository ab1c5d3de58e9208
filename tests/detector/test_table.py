"""A stored bundle of a table, through `check`, the export and the quarantine's reader."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import nccr
from tests.support.exports import assert_export_agrees
from tests.support.payments import GOLDEN, as_inputs, column_model, payments, with_wrong_fees


@pytest.fixture(scope="module")
def detector():
    return nccr.load(GOLDEN, device="cpu")


def test_the_golden_bundle_gives_the_verdicts_that_it_gave(detector):
    stored = pd.read_csv(GOLDEN.with_suffix(".csv"), keep_default_na=False)
    result = detector.check(stored)
    np.testing.assert_allclose(result.p_value, stored["p_value"], rtol=0.02)
    assert list(map(" ".join, result.columns)) == stored["columns"].tolist()


def test_the_outputs_are_those_of_the_users_file(detector):
    feed = as_inputs(payments(50, seed=3))
    session = onnxruntime.InferenceSession(column_model(), providers=["CPUExecutionProvider"])
    labels, shares = session.run(None, feed)
    result = detector.check(feed)
    assert result.outputs["output_label"].tolist() == labels.tolist()
    wanted = [list(row.values()) for row in shares]
    np.testing.assert_allclose(result.outputs["output_probability"], wanted, atol=1e-5)


def test_a_frame_is_matched_by_name(detector):
    frame = payments(40, seed=3)
    shuffled = frame[frame.columns[::-1]].rename(columns=str.upper).assign(note="hello")
    assert (
        detector.check(shuffled).p_value.tolist()
        == detector.check(as_inputs(frame)).p_value.tolist()
    )


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("refunds", lambda x: -1 - x),
        ("risk", lambda x: x - 12),
        ("items", lambda x: x + 60),
        ("amount", lambda x: x * 1e20),
    ],
)
def test_every_numeric_column_is_guarded_and_is_named(detector, column, change):
    frame = payments(60, seed=3)
    result = detector.check(frame.assign(**{column: change(frame[column])}))
    assert result.flagged.mean() > 0.9
    assert np.mean([names[0] == column for names in result.columns[result.flagged]]) > 0.9


def test_values_that_are_ordinary_alone_are_flagged_together(detector):
    clean = payments(300, seed=3)
    result = detector.check(with_wrong_fees(clean))
    assert result.flagged.mean() > 0.9
    assert (
        np.mean([names[0] in ("fee", "amount") for names in result.columns[result.flagged]]) > 0.9
    )
    result = detector.check(clean)
    assert result.flagged.mean() < 0.04
    assert set(result.columns[~result.flagged]) == {()}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="fee"), "the frame lacks the column fee"),
        (lambda f: f.assign(items=[1, 2.5, 3]), "row 1 .* 2.5 in the column 'items'.* whole"),
        (lambda f: f.assign(risk=[1, 2, "high"]), "row 2 .* 'high' in the column 'risk'"),
        (lambda f: f.assign(country=["de", None, "de"]), "row 1 .* column 'country'.* text"),
        (lambda f: f.assign(country="nowhere"), "a category that the model does not know"),
        (lambda f: f.assign(country="de\0"), "without NUL"),
        (lambda f: f.assign(country="d" * 300), "at most 256 characters"),
        (lambda f: as_inputs(f)["amount"], "the model takes the inputs"),
        (lambda f: as_inputs(f) | {"fee": np.ones((2, 1), "f")}, "'fee' has 2 rows"),
    ],
)
def test_a_bad_row_is_named(detector, spoil, message):
    with pytest.raises(nccr.InputError, match=message):
        detector.check(spoil(payments(3)))


def test_the_export_takes_the_users_inputs(detector, tmp_path):
    frame = payments(20, seed=3)
    assert_export_agrees(detector, map(as_inputs, (frame, with_wrong_fees(frame))), tmp_path)
