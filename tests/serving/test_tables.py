"""A model with an input for each column, in the sidecar."""

import csv
import json

import numpy as np
import pytest

import nccr
from nccr.detector.quarantined import RECORD
from tests.support.payments import COLUMNS, GOLDEN, as_inputs, payments, with_wrong_fees
from tests.support.processes import run_nccr
from tests.support.sidecars import eventually, refusal, running, tensors
from tests.support.web import call


def send(served, frame, **options):
    inputs = [tensors(value, name)[0] for name, value in as_inputs(frame).items()]
    return served.client.infer("payments", inputs, **options)


def test_all_columns_are_guarded_on_both_protocols(tmp_path):
    clean = payments(1, seed=4)
    edited = with_wrong_fees(clean)
    wanted = nccr.load(GOLDEN).check(clean).outputs["output_probability"]
    settings = {"http_port": 0, "mode": "enforce", "quarantine": tmp_path, "expose": "verdict"}
    with running({"payments": GOLDEN}, **settings) as served:
        described = served.client.get_model_metadata("payments").inputs
        assert [each.name for each in described] == COLUMNS
        assert [each.datatype for each in described][2::3] == ["INT64", "BYTES"]
        assert send(served, clean).as_numpy("output_probability") == pytest.approx(wanted)
        assert refusal(send, served, edited)[0] == "FAILED_PRECONDITION"
        assert refusal(send, served, clean.assign(country="nowhere"))[0] == "INVALID_ARGUMENT"

        def over_http(frame):
            inputs = [
                {"name": each.name, "datatype": each.datatype, "shape": [1, 1]}
                | {"data": frame[each.name].tolist()}
                for each in described
            ]
            return call(served.url, "/v2/models/payments/infer", {"inputs": inputs})

        assert over_http(clean).output("output_probability") == pytest.approx(wanted[0])
        # It differs from the first edited row only in a category, and so is no retry.
        assert (
            "flagged" in over_http(edited.assign(channel=10 + clean["channel"] % 30)).json["error"]
        )
        eventually(lambda: len(list(tmp_path.glob("payments/*.npz"))) == 2)

    with np.load(min(tmp_path.glob("payments/*.npz"))) as kept:
        assert kept["country"].tolist() == [clean["country"].tolist()]
        assert json.loads(str(kept[RECORD]))["columns"][0] in ("fee", "amount")
    run_nccr("check", GOLDEN, tmp_path / "payments", "-o", verdicts := tmp_path / "verdicts.csv")
    lines = list(csv.DictReader(verdicts.read_text().splitlines()))
    assert [line["flagged"] for line in lines] == ["1", "1"]
    assert lines[0]["columns"].startswith(("fee", "amount"))
