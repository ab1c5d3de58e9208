import numpy as np
import pytest
import torch

from nccr.detector.errors import NoGradientsError, OutOfMemoryError
from nccr.detector.runtime.devices import CUDA, Target
from nccr.toolkit.autodiff import device
from nccr.toolkit.autodiff.interpreter import Interpreter
from tests.support.graphs import rows_for
from tests.support.other_device import other_device
from tests.toolkit.autodiff.cases import quantised
from tests.toolkit.autodiff.test_ops import EXACT, model_of

GPU = Target(CUDA, 1)


def answer_and_slope(model, where):
    x = torch.tensor(rows_for(model, count=1), requires_grad=True)
    got = Interpreter(model, model.graph.output[0].name, device=where)(x)
    return got.detach(), torch.autograd.grad(got.square().sum(), x)[0]


@pytest.mark.parametrize(("build", "opset"), EXACT + quantised.CASES)
def test_an_op_keeps_its_tensors_on_one_device(build, opset):
    model = model_of(build, opset)
    with other_device() as elsewhere:
        away = answer_and_slope(model, elsewhere)
    for got, wanted in zip(away, answer_and_slope(model, device.HOST), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-3)


def test_the_stand_in_refuses_a_mix():
    with other_device() as elsewhere, pytest.raises(RuntimeError, match="two devices"):
        torch.ones(2).to(elsewhere) + torch.ones(2)


@pytest.fixture(autouse=True)
def tf32_as_torch_starts(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)


@pytest.fixture(autouse=True)
def made_current(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    return chosen


@pytest.fixture
def has_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "_try_out", lambda where: None)


def test_torch_takes_the_gpu_that_onnxruntime_has(has_gpu, made_current):
    assert device.on_best_device(str, GPU) == "cuda:1"
    assert device.on_best_device(str, Target()) == "cpu"
    assert made_current == [torch.device("cuda", 1)]


def test_tf32_is_turned_off_once_a_gpu_is_used(has_gpu):
    device.device_for(Target())
    assert torch.backends.cudnn.allow_tf32
    device.device_for(GPU)
    assert not torch.backends.cudnn.allow_tf32


def test_a_torch_without_cuda_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="CUDA build of torch"):
        assert device.on_best_device(str, GPU) == "cpu"


def test_what_the_gpu_cannot_run_goes_to_the_cpu_with_a_warning(has_gpu):
    def build(where):
        if where != device.HOST:
            raise NoGradientsError("no integer product")
        return "built"

    with pytest.warns(UserWarning, match="on the GPU, no integer product"):
        assert device.on_best_device(build, GPU) == "built"


def test_a_gpu_that_torch_sees_and_cannot_compute_on_is_left(monkeypatch):
    def no_kernel(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device, **rest: ones(*shape, **rest))
    assert device.device_for(GPU) == torch.device("cuda", 1)
    monkeypatch.setattr(torch, "conv2d", no_kernel)
    with pytest.warns(UserWarning, match="no kernel image"):
        assert device.device_for(GPU) == device.HOST


def test_a_full_gpu_is_named(has_gpu):
    def build(where):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(OutOfMemoryError, match="GPU 1 ran out of memory"):
        device.on_best_device(build, GPU)
