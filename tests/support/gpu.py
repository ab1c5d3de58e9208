import pytest

from nccr.detector.runtime.devices import choose

HAS_GPU = choose("auto").is_gpu


def gpu(test):
    """Run these alone with `pytest -m gpu`."""
    return pytest.mark.gpu(pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")(test))
