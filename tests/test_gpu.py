"""What only a GPU can show."""

import warnings

import numpy as np
import pytest
import torch

import nccr
from nccr.detector.detector import load_detector, probe_of
from nccr.detector.runtime.devices import CUDA
from nccr.detector.runtime.options import RuntimeOptions
from tests.support.gpu import gpu
from tests.support.processes import run_nccr
from tests.support.sidecars import running
from tests.support.studies import values

PLACEMENTS = {"plain": RuntimeOptions("cuda"), "graphs": RuntimeOptions("cuda", cuda_graphs=True)}
needs_torch_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs torch on CUDA")


def assert_same_verdicts(detector, golden, x):
    for count in (1, 2, 3, len(x), 1):
        rows = x[::-1][:count]
        got, wanted = detector.check(rows), golden.check(rows)
        np.testing.assert_array_equal(got.reason, wanted.reason)
        np.testing.assert_allclose(got.outputs["logits"], wanted.outputs["logits"], atol=1e-3)
        x = np.roll(x, 1, axis=0)


@gpu
@pytest.mark.parametrize("name", PLACEMENTS)
def test_verdicts_match_the_cpus(golden_path, golden, mixed, name):
    detector = load_detector(golden_path, PLACEMENTS[name])
    assert probe_of(detector).target.provider == CUDA
    assert_same_verdicts(detector, golden, mixed)


@gpu
def test_check_gpu_agrees(golden_path):
    assert CUDA in run_nccr("check-gpu", golden_path, golden_path.with_suffix(".npz")).stdout


@gpu
def test_verdicts_on_tensorrt_match_the_cpus(golden_path, golden, mixed):
    pytest.importorskip("tensorrt_libs")
    assert_same_verdicts(nccr.load(golden_path, device="tensorrt"), golden, mixed)


@gpu
@pytest.mark.parametrize("name", PLACEMENTS)
def test_the_sidecar_serves_and_reloads(golden_path, golden_rows, name):
    with running({"digits": golden_path}, runtime=PLACEMENTS[name]) as served:
        for _ in range(2):
            flagged = served.infer(golden_rows["x"], "nccr_flagged").as_numpy("nccr_flagged")
            np.testing.assert_array_equal(flagged, golden_rows["flagged"])
            served.reload()
        assert served.metric("nccr_on_gpu") == 1
        assert served.metric("nccr_reloads_total", outcome="loaded") == 2


@gpu
@needs_torch_cuda
def test_a_bundle_from_the_gpu_holds_on_the_cpu(model_path, data_path, mixed, tmp_path):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        detector = nccr.fit(model_path, data_path, fpr=0.05, seed=0, device="cuda")
    assert not any("on the CPU" in str(warning.message) for warning in said)
    assert detector.report["attacks"]
    detector.save(tmp_path / "bundle")
    on_cpu = nccr.load(tmp_path / "bundle", device="cpu")
    np.testing.assert_allclose(
        on_cpu.check(mixed).p_value, detector.check(mixed).p_value, atol=0.02
    )


@gpu
@needs_torch_cuda
def test_a_scan_trains_on_the_gpu_and_finds_the_poison(poisoned):
    assert nccr.scan(poisoned.path, device="cuda").verdict == "poisoned"


@gpu
@needs_torch_cuda
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_retraining_gives_about_what_it_does_on_the_cpu(model_path, data_path, tmp_path):
    options = {"epsilon": 0.1, "rounds": 1, "target": 1}
    on_gpu, on_cpu = (
        nccr.study.retrain(
            model_path, data_path, folder=tmp_path / device, device=device, **options
        )
        for device in ("cuda", "cpu")
    )
    wanted = pytest.approx(values(on_cpu, "models", model="hardened"), abs=0.05)
    assert values(on_gpu, "models", model="hardened") == wanted
