"""Models from real exporters, through fit, a saved bundle and the sidecar."""

import numpy as np
import pytest

import nccr
from benchmarks.zoo.answers import largest_difference
from benchmarks.zoo.exports import CASES, SAMPLE_RATE, Workshop
from nccr.detector.detector import bundle_of
from nccr.toolkit.data.opening import open_for_bundle
from tests.support.digits import digits
from tests.support.sidecars import running

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROUTES = {
    "CNN, int8 QDQ": "batched, beside the untouched model",
    "CNN, dynamic int8": "one row per call",
    "Transformer, TorchScript exporter, batch fixed at 1": "one row per call",
}


def tones(count, seed):
    rng = np.random.default_rng(seed)
    pitch = rng.integers(3, size=count)
    hertz = 300 + 400 * pitch + rng.normal(0, 60, count)
    waves = np.sin(2 * np.pi * np.outer(hertz, np.arange(1600)) / SAMPLE_RATE)
    return (4000 * waves + rng.normal(0, 1500, waves.shape)).astype(np.int16), pitch


@pytest.fixture(scope="module")
def workshop():
    x, y = digits()
    pixels = (x[:, 0] * 255).round().astype(np.uint8)
    seen, unseen = (pixels[:1400], y[:1400]), (pixels[1400:1550], y[1400:1550])
    return Workshop(seen, unseen, tones(200, 0), tones(120, 1), steps=120)


@pytest.mark.parametrize("case", CASES)
def test_it_is_attacked_and_guarded_and_answers_as_before(workshop, case, tmp_path, monkeypatch):
    monkeypatch.setattr("nccr.training.fitting.heads.mlp_training._STEPS", 50)
    model, data = workshop.make(case, tmp_path)
    nccr.fit(model, data, 0.1, seed=0, epsilon=[0.25], budget=0.03).save(tmp_path / "bundle")
    detector = nccr.load(tmp_path / "bundle")

    probe, report = bundle_of(detector).probe, detector.report
    assert str(probe.route) == ROUTES.get(case, "batched")
    assert report["data"]["accuracy"] > 0.7
    assert any(attack["caught"]["rows"] for attack in report["attacks"]), report["warnings"]
    rows = open_for_bundle(detector, data).batches(np.arange(40), limit=1)
    with running({"model": detector}) as served:
        feeds = (row.feed(probe.model_spec.inputs) for row in rows)
        difference = largest_difference(model, served.address, "model", feeds)
    assert difference <= (0.02 if "float16" in case else 1e-4 if probe.route.answers else 0)
