import csv
import json

import numpy as np
import pytest

import nccr
from nccr.analysis.studies.common.model import StudiedModel
from tests.support.studies import values

pytestmark = pytest.mark.filterwarnings("ignore:.*too few training rows")


def test_growth_is_the_coverage_of_the_first_rows(model_path, train, unseen):
    whole = nccr.study.coverage(model_path, unseen, train=train)
    part = nccr.study.coverage(model_path, unseen[0][:50], train=train)
    assert values(whole, "growth", rows=50) == pytest.approx(values(part, "coverage"), rel=1e-5)
    assert values(whole, "growth", rows=len(unseen[0])) == values(whole, "coverage")
    assert values(part, "coverage")["KMNC"] < values(whole, "coverage")["KMNC"]


def test_noise_is_more_surprising_than_digits(model_path, train, unseen, tmp_path):
    noise = np.random.default_rng(0).random((50, 1, 8, 8), "f")
    data = np.concatenate([unseen[0][:50], noise])
    nccr.study.coverage(model_path, data, train=train, folder=tmp_path)
    with (tmp_path / "surprise.csv").open() as file:
        lines = list(csv.DictReader(file))
    assert [line["id"] for line in lines] == [str(row) for row in range(100)]
    for name in ("lsa", "dsa"):
        digits, noisy = np.array([float(line[name]) for line in lines]).reshape(2, 50)
        assert np.median(noisy) > np.quantile(digits, 0.75)


def test_a_second_run_needs_no_model_until_the_data_changes(
    model_path, train, unseen, tmp_path, monkeypatch
):
    first = nccr.study.coverage(model_path, unseen, train=train, folder=tmp_path)
    assert json.loads((tmp_path / "report.json").read_text()) == first
    monkeypatch.setattr(StudiedModel, "neurons", lambda *_: 1 / 0)
    assert nccr.study.coverage(model_path, unseen, train=train, folder=tmp_path) == first
    with pytest.raises(ZeroDivisionError):
        nccr.study.coverage(model_path, unseen[0][1:], train=train, folder=tmp_path)
