import pytest

from nccr.detector.runtime.devices import CUDA, Target
from nccr.detector.runtime.failures import failure


@pytest.mark.parametrize(
    "text",
    [
        "CUDA failure 2: out of memory ; GPU=1",
        "CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED",
        "Available memory of 0 is smaller than requested bytes of 256",
    ],
)
def test_a_full_gpu_is_named(text):
    assert "GPU 1 ran out of memory" in str(failure(RuntimeError(text), Target(CUDA, 1)))
