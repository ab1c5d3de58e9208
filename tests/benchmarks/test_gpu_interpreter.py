import torch

from benchmarks.gpu import compare
from tests.conftest import GOLDEN


def test_the_interpreter_gives_the_verdicts_of_a_whole_bundle():
    found = compare(GOLDEN / "format-4.nccr", GOLDEN / "format-4.npz", torch.device("cpu"))
    assert found["rows"] > 50
    assert found["other verdicts"] == 0
