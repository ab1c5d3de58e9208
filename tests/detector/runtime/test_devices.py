import numpy as np
import pytest

import nccr
from nccr.detector.detector import probe_of
from nccr.detector.runtime import devices

HAS_GPU = devices.wants_cuda("auto")


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("driver_found", [False, True])
def test_cuda_never_falls_back_and_auto_does(golden_path, monkeypatch, driver_found):
    if driver_found:
        monkeypatch.setattr(devices, "_cuda_obstacle", lambda: None)
    with pytest.raises(nccr.InputError, match="use device cpu"):
        nccr.load(golden_path, device="cuda")
    assert probe_of(nccr.load(golden_path)).provider == devices.CPU


@pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
def test_verdicts_on_cuda_match_the_cpu(golden_path, golden_rows):
    detector = nccr.load(golden_path, device="cuda")
    assert probe_of(detector).provider == devices.CUDA
    np.testing.assert_array_equal(detector.check(golden_rows["x"]).flagged, golden_rows["flagged"])


def test_bad_settings_are_named(golden_path):
    with pytest.raises(nccr.InputError, match="auto, cpu or cuda"):
        nccr.load(golden_path, device="gpu")
    with pytest.raises(nccr.InputError, match="threads"):
        nccr.load(golden_path, threads=0)


def test_two_installed_runtimes_are_reported(monkeypatch):
    monkeypatch.setattr(devices, "_installed", lambda name: True)
    with pytest.warns(UserWarning, match="both installed"):
        devices.warn_of_two_runtimes.__wrapped__()
