from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.batch import Batch
from nccr.detector.detector import bundle_of, probe_of
from nccr.detector.runtime.session import Session


@given(st.lists(st.integers(0, 79), min_size=1, max_size=150))
def test_a_verdict_does_not_depend_on_the_batch(golden, mixed, rows):
    whole, part = golden.check(mixed), golden.check(mixed[rows])
    for column in ("prediction", "flagged", "p_value", "reason"):
        np.testing.assert_array_equal(getattr(part, column), getattr(whole, column)[rows])


def test_threads_may_share_a_detector(golden, mixed):
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda row: golden.check(row[None]).p_value[0], mixed))
    assert alone == golden.check(mixed).p_value.tolist()


def test_the_columns_agree(golden, mixed):
    result = golden.check(np.asfortranarray(mixed))
    np.testing.assert_array_equal(result.flagged, result.p_value <= golden.fpr)
    np.testing.assert_array_equal(result.flagged, result.reason != "")
    np.testing.assert_array_equal(result.prediction, result.outputs["logits"].argmax(axis=1))


@pytest.mark.parametrize(
    "mistake", [lambda x: x * 255, lambda x: x * 2 - 1, lambda x: x / 255, lambda x: x * 3e38]
)
@pytest.mark.filterwarnings("error")
def test_a_wrong_scale_is_not_called_an_attack(golden, clean, mistake):
    assert set(golden.check(mistake(clean)).reason) == {"out_of_range"}


def test_an_unclipped_attack_is_still_an_attack(golden, adversarial):
    assert "out_of_range" not in golden.check(adversarial * 1.2 - 0.1).reason


@pytest.mark.parametrize("field", ["activation", "change", "logits", "noisy_logits"])
def test_a_nan_inside_the_model_never_passes(golden, clean, field):
    bundle, statistics = bundle_of(golden), probe_of(golden).read(Batch(clean[:2]))
    values = getattr(statistics, field).copy()
    values[1] = np.nan
    spoilt, scorer = replace(statistics, **{field: values}), replace(bundle.scorer, screen=None)
    scores = scorer.scores(seen := spoilt.symbols())
    p_values = bundle.calibration.p_values_in_graph(scores.highest, seen.logits, 10).numpy()
    assert (p_values <= golden.fpr).tolist() == [False, True]
    assert scorer.score(spoilt)[1][1] == "range"


def test_a_check_is_one_call_of_the_runtime(golden, clean, monkeypatch):
    calls, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda *given: calls.append(1) or run(*given))
    golden.check(clean[:3])
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:0], "empty batch"),
        (lambda x: x[0], r"x\[None\]"),
        (lambda x: x[:, 0], "add a channel axis"),
        (lambda x: np.moveaxis(x, 1, -1), "channels first"),
        (lambda x: x[..., :7], r"shape \[3, 1, 8, 7\], but the model takes \[n, 1, 8, 8\]"),
        (lambda x: x.astype(np.float64), "dtype float64, but the model takes float32"),
        (lambda x: x.astype(np.uint8)[..., :7], "dtype uint8.*Also.*shape"),
        (lambda x: x.tolist(), "NumPy array"),
        (lambda x: np.float32([0, np.nan, np.inf])[:, None, None, None] + x, "2 of 3.*row 1"),
    ],
)
def test_bad_input_names_cause_and_remedy(golden, clean, spoil, message):
    with pytest.raises(InputError, match=message):
        golden.check(spoil(clean[:3]))
