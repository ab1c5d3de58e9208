import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from nccr.analysis.review.displays import display_of
from nccr.analysis.review.displays.pictures import PictureDisplay
from nccr.analysis.review.displays.sound import SoundDisplay
from nccr.analysis.review.evidence import evidence_maps, evidence_of
from nccr.detector.batch import Batch
from nccr.detector.detector import bundle_of
from nccr.detector.preprocessing.pictures import PictureForm
from tests.support.payments import GOLDEN, as_inputs, payments, with_wrong_fees
from tests.support.reviews import reviewing
from tests.support.sidecars import running, tensors


def test_a_standardised_bgr_picture_is_shown_in_its_own_colours():
    picture = np.random.default_rng(0).random((6, 5, 3))
    mean, std = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.25])
    row = ((picture[..., ::-1] - mean) / std).transpose(2, 0, 1)
    levels = [-mean / std, (1 - mean) / std]
    display = PictureDisplay(PictureForm(3, (6, 5), 1), row, levels, bgr=True)
    assert display.picture(row) == pytest.approx(picture)


def test_a_picture_that_was_scaled_wrongly_can_still_be_seen(golden, clean):
    display = display_of(bundle_of(golden), clean)
    assert display.picture(255 * clean[0]) == pytest.approx(display.picture(clean[0]))


def test_the_evidence_is_what_the_detector_says(golden, mixed):
    result = golden.check(mixed)
    for place in (*np.flatnonzero(result.flagged)[:3], *np.flatnonzero(~result.flagged)[:3]):
        evidence = evidence_of(golden, Batch(mixed[[place]]))
        assert (evidence.score > evidence.threshold) == result.flagged[place]
        assert evidence.answer[0][0] == result.prediction[place]


@pytest.mark.parametrize("spot", [(1, 6), (6, 1)])
def test_the_map_of_the_flag_is_hottest_where_its_cause_lies(golden, clean, spot):
    row = clean[:1].copy()
    row[0, 0][spot] = 3
    heat = evidence_maps(golden, display_of(bundle_of(golden), row), Batch(row))["flag"]
    assert heat[spot] == pytest.approx(1, abs=0.01)
    assert heat[spot[::-1]] == 0


def test_sound_is_played_at_its_rate_and_a_tone_is_its_pattern(golden):
    display = SoundDisplay(replace(bundle_of(golden), preprocessing={"sample_rate": 8000}))
    noise = np.random.default_rng(0).normal(0, 0.05, 8000).astype(np.float32)
    clip = noise + 0.05 * np.sin(np.arange(8000, dtype=np.float32) * np.pi / 2)
    heard, rate = soundfile.read(io.BytesIO(display.wave(clip)))
    assert (heard, rate) == (pytest.approx(clip, abs=1e-4), 8000)
    tones = display.pattern(clip, 0)
    assert np.flatnonzero(tones).mean() == pytest.approx(len(tones) / 2, abs=1)
    assert not display.pattern(noise, 0).any()


def test_a_tables_rows_show_their_fields_and_the_columns_behind_the_flag(tmp_path):
    frame = with_wrong_fees(payments(3, seed=4))
    with running({"payments": GOLDEN}, quarantine=tmp_path) as served:
        inputs = [tensors(value, name)[0] for name, value in as_inputs(frame).items()]
        served.client.infer("payments", inputs)
    with reviewing(GOLDEN, tmp_path) as review:
        page = review.text("row-0")
        assert re.search(r'class="named"><td class="text">(fee|amount)<', page)
        assert "Taken for <b><bdi>fine<" in review.text("?by=none")
        values = zipfile.ZipFile(io.BytesIO(review.get("flagged.zip").body)).read("values.csv")
    for amount in frame["amount"]:
        assert f",{amount:g}," in values.decode()
