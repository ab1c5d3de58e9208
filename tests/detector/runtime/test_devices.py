from unittest.mock import Mock

import pytest

import nccr
from nccr.detector.detector import probe_of
from nccr.detector.runtime import devices
from nccr.detector.runtime.devices import CPU, CUDA, TENSORRT, Target
from nccr.detector.runtime.options import RuntimeOptions
from tests.support.gpu import HAS_GPU


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(devices, "_count_gpus", lambda: 2)
    monkeypatch.setattr(devices.onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA])


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("device", ["cuda", "cuda:0", "tensorrt"])
@pytest.mark.parametrize("gpus", [None, 0, 1])
def test_a_gpu_never_falls_back_and_auto_does(golden_path, monkeypatch, device, gpus):
    monkeypatch.setattr(devices, "_count_gpus", lambda: gpus)
    with pytest.raises(nccr.InputError, match="use device cpu"):
        nccr.load(golden_path, device=device)
    assert probe_of(nccr.load(golden_path)).target == Target(CPU)


def test_a_name_picks_the_provider_and_the_gpu(two_gpus):
    chosen = [devices.choose(name) for name in ("cpu", "auto", "cuda:1", "tensorrt:1")]
    assert chosen == [Target(CPU), Target(CUDA, 0), Target(CUDA, 1), Target(TENSORRT, 1)]
    with pytest.raises(nccr.InputError, match="driver sees 2"):
        devices.choose("cuda:2")


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cpu:0", "auto:1", "", 0, None])
def test_a_wrong_name_is_refused(golden_path, device):
    with pytest.raises(nccr.InputError, match="auto, cpu, cuda or tensorrt"):
        nccr.load(golden_path, device=device)


def test_bad_settings_are_named(golden_path):
    with pytest.raises(nccr.InputError, match="threads"):
        nccr.load(golden_path, threads=0)
    for device in ("auto", "cpu", "tensorrt"):
        with pytest.raises(nccr.InputError, match="CUDA graphs need device cuda"):
            RuntimeOptions(device, cuda_graphs=True)


def test_a_thread_is_directed_to_any_gpu_but_the_first(monkeypatch):
    driver = Mock()
    for call in (driver.cuDeviceGet, driver.cuDevicePrimaryCtxRetain, driver.cuCtxSetCurrent):
        call.return_value = 0
    monkeypatch.setattr(devices, "_driver", lambda: driver)
    monkeypatch.setattr(devices, "_primary_context", devices._primary_context.__wrapped__)
    devices.make_current(Target(CPU))
    devices.make_current(Target(CUDA, 0))
    assert not driver.mock_calls
    devices.make_current(Target(CUDA, 2))
    assert driver.cuDeviceGet.call_args.args[1] == 2
    driver.cuCtxSetCurrent.assert_called_once()

    driver.cuDevicePrimaryCtxRetain.return_value = 2
    with pytest.raises(RuntimeError, match="CUDA failure 2"):
        devices.make_current(Target(CUDA, 2))


def test_two_installed_runtimes_are_reported(monkeypatch):
    monkeypatch.setattr(devices, "_installed", lambda name: True)
    with pytest.warns(UserWarning, match="both installed"):
        devices.warn_of_two_runtimes.__wrapped__()
