import inspect
import json

import numpy as np
import pytest
import typer.main

import nccr
from nccr.cli import app
from tests.support.digits import digits
from tests.support.poison import lines_of, write_pictures
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr


def test_coverage_reads_a_folder_without_torch_and_the_others_say_what_they_need(
    model_path, data_path, tmp_path
):
    x, y = digits()
    names = np.array([f"{label}/{row}.png" for row, label in enumerate(y[-30:])])
    write_pictures(tmp_path / "test", x[-30:], names)
    (tmp_path / "test" / "0" / "broken.png").write_text("no picture")
    arguments = (model_path, tmp_path / "test", "--train", data_path, "-o", tmp_path / "out")
    done = run_nccr(
        "study", "coverage", *arguments, "--thresholds=1/4", prelude=WITHOUT_TRAIN_EXTRA
    )

    assert "was run on 30 rows" in done.stdout
    assert "NC 0.25" in done.stdout
    assert "1 file was left out" in done.stderr
    assert {line["id"] for line in lines_of(tmp_path / "out" / "surprise.csv")} == set(names)
    refused = run_nccr("study", "fuzz", *arguments, status=2, prelude=WITHOUT_TRAIN_EXTRA)
    assert "train extra" in refused.stderr


def test_retrain_writes_a_model_that_robustness_takes(model_path, data_path, tmp_path):
    options = ("--rows=200", "--epsilon=26/255", "--json")
    run_nccr(
        "study", "retrain", model_path, data_path, "-o", tmp_path / "a", "--rounds=1", *options
    )
    models = (model_path, tmp_path / "a" / "hardened.onnx")
    quick = ("--attacks=FGSM", "--clever-rows=0", *options)
    done = run_nccr("study", "robustness", *models, data_path, "-o", tmp_path / "b", *quick)
    report = json.loads(done.stdout)
    assert report == json.loads((tmp_path / "b" / "report.json").read_text())
    assert report["settings"]["epsilon"] == 26 / 255
    assert {record["model"] for record in report["tables"]["defence"]} == {"hardened"}


@pytest.mark.parametrize("name", ["coverage", "robustness", "fuzz", "retrain"])
def test_a_command_and_its_function_take_the_same_options(name):
    command = typer.main.get_command(app).commands["study"].commands[name]
    keywords = inspect.signature(getattr(nccr.study, name)).parameters
    assert {each.name for each in command.params} == {*keywords, "json"}
