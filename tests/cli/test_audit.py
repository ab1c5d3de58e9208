import json

import numpy as np
import pytest

from tests.support.backdoors import unseen_digits
from tests.support.poison import TARGET
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr


@pytest.fixture
def rows(tmp_path):
    x, y = unseen_digits()
    np.savez(tmp_path / "clean.npz", x=x, y=y)
    return tmp_path / "clean.npz"


def test_a_backdoor_ends_an_audit_with_status_1(poisoned, rows, tmp_path):
    done = run_nccr("audit", poisoned.model, rows, "-o", tmp_path / "a", "--threads=1", status=1)
    assert f"Backdoored. Rows are far easier to send to class {TARGET} " in done.stdout
    assert "Searching the classes" in done.stderr
    assert json.loads((tmp_path / "a" / "report.json").read_text())["targets"] == [TARGET]


def test_a_repair_of_a_clean_model_says_that_it_guessed_and_claims_nothing(model_path, rows):
    new = rows.with_name("new.onnx")
    done = run_nccr("repair", model_path, rows, "-o", new, "--steps=10", "--threads=1")
    printed = " ".join(done.stdout.split())
    assert "that is a guess" in printed
    assert "% before" in printed
    assert "not proven clean" in printed
    assert new.exists()


@pytest.mark.parametrize("command", ["audit", "repair"])
def test_without_torch_they_name_the_extra(command, model_path, rows):
    out = rows.with_name("out")
    done = run_nccr(command, model_path, rows, "-o", out, status=2, prelude=WITHOUT_TRAIN_EXTRA)
    assert "train extra" in done.stderr
