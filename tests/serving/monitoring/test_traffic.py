import hashlib
import json

import numpy as np

import nccr
from nccr.serving.monitoring.traffic import RecentRows
from tests.support.sidecars import refusal, running


def test_each_flagged_row_is_one_line(golden_path, golden, mixed, logged):
    expected, hostile = golden.check(mixed), '"\n{"event":' + "x" * 500
    with running({"digits": golden_path}, mode="enforce") as sidecar:
        refusal(sidecar.infer, mixed, request_id=hostile, headers={"x-forwarded-for": "192.0.2.7"})
    lines = logged()[0]
    assert [line["row"] for line in lines] == np.flatnonzero(expected.flagged).tolist()
    for line in lines:
        row = line["row"]
        assert line["sha256"] == hashlib.sha256(mixed[row].tobytes()).hexdigest()
        assert (line["reason"], line["p_value"]) == (expected.reason[row], expected.p_value[row])
        assert (line["action"], line["request_id"]) == ("refused", hostile[:128])
        assert "127.0.0.1" in line["peer"]
        assert line["forwarded_for"] == "192.0.2.7"
        assert line["second_opinion"] is None


def test_the_second_opinion_is_in_the_log_and_the_quarantine(golden_path, mixed, tmp_path, logged):
    path = golden_path.with_name("format-4.nccr")
    expected = nccr.load(path).check(mixed)
    with running({"digits": path}, quarantine=tmp_path) as sidecar:
        sidecar.infer(mixed)
    asked = [line for line in logged()[0] if line["second_opinion"] is not None]
    assert any(line["second_opinion"] != line["prediction"] for line in asked)
    for line in asked:
        stored = json.loads(np.load(tmp_path / "digits" / line["quarantine"])["nccr_record"].item())
        assert (
            line["second_opinion"]
            == stored["second_opinion"]
            == expected.second_opinion[line["row"]]
        )


def test_a_retry_is_logged_but_is_no_new_evidence(golden_path, adversarial, clean, logged):
    with running({"digits": golden_path}) as sidecar:
        for _ in range(30):
            sidecar.infer(np.concatenate([adversarial[:1], clean[:2]]))
        assert sidecar.metric("nccr_flagged_total", reason="adversarial") == 30
        assert sidecar.metric("nccr_distinct_flagged_total", reason="adversarial") == 1
        assert sidecar.metric("nccr_distinct_inputs_total") == 3
        assert sidecar.metric("nccr_probing_total") == 0
    assert [line["repeat"] for line in logged()[0]] == [False] + [True] * 29


def test_recent_forgets_by_count_and_by_time():
    recent = RecentRows(2)
    keys = [b"a", b"b", b"a", b"c", b"a", b"b"]
    assert [recent.is_new(key, 0) for key in keys] == [True, True, False, True, False, True]
    assert [recent.is_new(b"b", now) for now in (3000, 6000, 10_000)] == [False, False, True]
