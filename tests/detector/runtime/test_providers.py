from nccr.detector.runtime.devices import CUDA, TENSORRT, Target
from nccr.detector.runtime.providers import providers_for


def test_tf32_is_off_and_every_provider_is_on_the_chosen_gpu(monkeypatch):
    environment = {}
    monkeypatch.setattr("os.environ", environment)
    tensorrt, cuda, _ = providers_for(Target(TENSORRT, 3), fixed_shapes=True, cuda_graphs=False)
    assert (tensorrt[1]["device_id"], cuda[1]["device_id"], cuda[1]["use_tf32"]) == ("3", "3", "0")
    assert environment == {"NVIDIA_TF32_OVERRIDE": "0"}


def test_a_half_precision_model_keeps_the_tensor_cores_but_not_tf32(monkeypatch):
    monkeypatch.setattr("os.environ", environment := {})
    cuda, _ = providers_for(
        Target(CUDA, 0), fixed_shapes=True, cuda_graphs=False, half_precision=True
    )
    assert (cuda[1]["use_tf32"], environment) == ("1", {"NVIDIA_TF32_OVERRIDE": "0"})
