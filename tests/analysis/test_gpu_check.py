import json
from dataclasses import replace

import numpy as np
import pytest

from nccr.analysis.gpu_check import compare_devices
from nccr.detector.detector import Detector, bundle_of
from nccr.toolkit.data.opening import open_for_bundle
from nccr.toolkit.progress import silent
from tests.support.digits import digits
from tests.support.gpu import HAS_GPU
from tests.support.graphs import CPU
from tests.support.processes import run_nccr

# The CPU stands in for the GPU. tests/test_gpu.py runs the command on a real one.
ON_THE_CPU = """
from dataclasses import replace
from nccr.detector import detector
from nccr.detector.runtime import devices, session
devices.choose = lambda device: None
load = detector.load_detector
detector.load_detector = lambda path, runtime: load(path, replace(runtime, device="cpu"))
"""


def test_a_device_that_scores_otherwise_does_not_hold(golden):
    bundle, x = bundle_of(golden), digits()[0]
    calibration = replace(bundle.calibration, scores=bundle.calibration.scores - 1)
    drifted = Detector(replace(bundle, calibration=calibration), CPU)
    found, _ = compare_devices(golden, drifted, open_for_bundle(golden, x), silent)
    wanted = np.sum(golden.check(x).flagged != drifted.check(x).flagged)
    assert found.different_verdicts == found.flagged_on_gpu - found.flagged_on_cpu == wanted
    assert found.close_calls < wanted
    assert not found.holds


def test_the_command_counts_and_times(golden_path, golden_rows):
    arguments = "check-gpu", golden_path, golden_path.with_suffix(".npz")
    found = json.loads(run_nccr(*arguments, "--json", prelude=ON_THE_CPU).stdout)
    assert (found["agrees"], found["flagged_on_gpu"]) == (True, golden_rows["flagged"].sum())
    assert [cost["rows"] for cost in found["cost"] if cost["gpu_bare_ms"] > 0] == [1, 32]
    assert "times the bare model" in run_nccr(*arguments, prelude=ON_THE_CPU).stdout


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_the_cpu_is_never_set_beside_itself(golden_path, device):
    data = golden_path.with_suffix(".npz")
    assert "GPU" in run_nccr("check-gpu", golden_path, data, "--device", device, status=2).stderr
