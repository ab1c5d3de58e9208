"""--keep-sample, and the commands that read what it keeps."""

import json

import numpy as np
import pytest

import nccr
from nccr.detector.quarantined import RECORD
from nccr.serving.options import ServeOptions
from nccr.training.fitting.recalibrate import recalibrate
from tests.support.digits import UNSEEN_ROWS, digits
from tests.support.processes import run_nccr
from tests.support.reviews import quarantined
from tests.support.sidecars import running


def sampled(golden, x, folder, **settings):
    with running({"digits": golden}, quarantine=folder, **settings) as served:
        for rows in np.array_split(x, 8):
            served.infer(rows)
    return sorted(folder.glob("digits/sample/*.npz"))


def test_it_is_off_by_default_and_needs_a_quarantine(golden, mixed, tmp_path):
    assert not sampled(golden, mixed, tmp_path)
    with pytest.raises(nccr.InputError, match="--quarantine"):
        ServeOptions(keep_sample=0.1)


def test_it_keeps_about_its_share_without_the_caller(golden, tmp_path):
    kept = sampled(golden, digits()[0][:1000], tmp_path, keep_sample=0.2)
    assert 130 < len(kept) < 270
    assert kept[0].parent.stat().st_mode & 0o077 == 0
    with np.load(kept[0]) as row:
        assert json.loads(str(row[RECORD])).keys() == {"format_version", "time", "event", "model"}


def test_rows_that_were_scaled_wrongly_are_not_kept(golden, clean, tmp_path):
    assert (
        len(sampled(golden, np.concatenate([clean[:4], 255 * clean[:4]]), tmp_path, keep_sample=1))
        == 4
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_calibrate_and_fit_read_it_less_the_marked_attacks(
    golden, golden_path, model_path, adversarial, no_gradients, tmp_path
):
    x = np.concatenate([digits()[0][UNSEEN_ROWS], adversarial[:5]])
    assert len(sampled(golden, x, tmp_path, keep_sample=1)) == len(x)
    flagged = sorted(tmp_path.glob("digits/*.npz"))
    (marked := tmp_path / "digits" / "marked-attack").mkdir()
    for row in flagged[-5:]:
        row.rename(marked / row.name)

    assert nccr.fit(model_path, tmp_path, 0.05).report["rows"]["given"] == len(x) - 5
    done = run_nccr("calibrate", golden_path, tmp_path, "-o", tmp_path.with_suffix(".nccr"))
    assert "less 5 rows that are marked as attacks" in " ".join(done.stdout.split())
    checked = json.loads(run_nccr("check", golden_path, tmp_path, "--json").stdout)
    assert checked["flagged"] == checked["rows"] == len(flagged)


def test_flagged_rows_never_set_a_threshold(golden, model_path, tmp_path):
    quarantined(tmp_path / "marked-harmless", digits()[0][UNSEEN_ROWS])
    for folder in (tmp_path, tmp_path / "marked-harmless"):
        with pytest.raises(nccr.InputError, match="no fair sample"):
            recalibrate(golden, folder)
        with pytest.raises(nccr.InputError, match="no fair sample"):
            nccr.fit(model_path, folder)
