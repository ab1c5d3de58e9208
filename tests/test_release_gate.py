"""The CI step of the guide."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import nccr
from tests.support.digits import UNSEEN_ROWS, digits

SCRIPT = Path(__file__).parents[1] / "deploy" / "release-gate.sh"


def test_only_a_release_that_passes_replaces_the_last(model_path, data_path, tmp_path):
    released, test = tmp_path / "the releases", tmp_path / "test.npy"
    np.save(test, digits()[0][UNSEEN_ROWS])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def release(most, *options):
        settings = {"ATTACKS": "fgsm", "MIN_CAUGHT": "0.05", "MAX_FALSE_ALARMS": most, "PATH": path}
        command = [SCRIPT, model_path, data_path, test, released, "--threads=1", *options]
        return subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)

    first = release("0.3", "--fpr=0.1", "--budget=0.1", "--epsilon=0.3", "--seed=0")
    assert first.returncode == 0, first.stderr
    before = {file: file.read_bytes() for file in released.glob("*.*")}
    assert sorted(file.name for file in before) == ["index.html", "model.nccr", "report.json"]

    second = release("0.005", "--seed=1")
    assert (second.returncode, b"--max-false-alarms" in second.stderr) == (1, True)
    assert before == {file: file.read_bytes() for file in released.glob("*.*")}
    assert nccr.load(released / "candidate" / "model.nccr").fpr == 0.1
    assert json.loads((released / "candidate/report/report.json").read_text())["baseline"]
