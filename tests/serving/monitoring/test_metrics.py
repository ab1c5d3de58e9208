from nccr.detector.batch import Batch
from nccr.detector.detector import check_rows
from tests.support.sidecars import fetch, refusal, running


def test_metrics_start_at_zero_and_count(golden, golden_rows):
    second_passes = []
    check_rows(golden, Batch(golden_rows["x"]), second_passes.append)
    assert sum(second_passes) > 0
    expected = [
        ("nccr_inputs_total", {"verdict": "clean"}, (~golden_rows["flagged"]).sum()),
        ("nccr_inputs_total", {"verdict": "flagged"}, golden_rows["flagged"].sum()),
        ("nccr_inputs_total", {"verdict": "unscored"}, 0),
        *(
            ("nccr_flagged_total", {"reason": reason}, (golden_rows["reason"] == reason).sum())
            for reason in ("adversarial", "atypical", "out_of_range")
        ),
        ("nccr_requests_total", {"code": "OK"}, 1),
        ("nccr_requests_total", {"code": "INVALID_ARGUMENT"}, 1),
        ("nccr_requests_total", {"code": "NOT_FOUND", "model": "(unknown)"}, 1),
        ("nccr_request_duration_seconds_count", {}, 2),
        ("nccr_second_passes_total", {}, sum(second_passes)),
        ("nccr_batch_rows_sum", {}, len(golden_rows["x"])),
    ]
    with running({"digits": golden}) as sidecar:
        assert {sidecar.metric(name, **labels) for name, labels, _ in expected} == {0}
        assert sidecar.metric("nccr_calibrated_false_alarm_ratio") == 0.05
        sidecar.infer(golden_rows["x"])
        refusal(sidecar.infer, golden_rows["x"][:0])
        refusal(sidecar.infer, golden_rows["x"], model="made up")
        for name, labels, count in expected:
            assert sidecar.metric(name, **labels) == count, (name, labels)


def test_no_request_adds_a_series(golden_path, mixed):
    def series():
        lines = fetch(sidecar.metrics_url).splitlines()
        return {line.rpartition(" ")[0] for line in lines if line.startswith("nccr_")}

    with running({"digits": golden_path}) as sidecar:
        before = series()
        sidecar.infer(mixed)
        refusal(sidecar.infer, mixed, model="made up")
        refusal(sidecar.infer, mixed, name="made up")
        assert series() == before
