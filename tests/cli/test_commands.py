import csv
import json
import shutil
import signal
import subprocess

import numpy as np
import pytest

import nccr
from nccr.serving.client import child_sidecar
from tests.support import graphs
from tests.support.processes import WITHOUT_TRAIN_EXTRA, nccr_command, run_nccr


def test_fit_prints_what_it_measured_and_inspect_repeats_it(model_path, data_path, tmp_path):
    bundle = tmp_path / "[bold]a.nccr"
    done = run_nccr(
        "fit", model_path, data_path, "-o", bundle, "--fpr=0.05", "--epsilon=25/255,0.2"
    )
    for text in ("Accuracy", "False alarms", "95% interval", "PGD 25/255", "JSMA", "bare model"):
        assert text in done.stdout
    assert f"Wrote {bundle}" in done.stdout
    assert "Attacking training rows" in done.stderr
    assert nccr.load(bundle).fpr == 0.05
    assert "PGD 25/255" in run_nccr("inspect", bundle).stdout


def test_fit_without_torch(model_path, data_path, tmp_path, capfd):
    arguments = ("fit", model_path, data_path, "-o", tmp_path / "b", "--json")
    done = run_nccr(*arguments, prelude=WITHOUT_TRAIN_EXTRA)
    assert json.loads(done.stdout) == nccr.load(tmp_path / "b").report
    assert "warning: No attacks were run" in done.stderr
    assert "No attacks were run" in run_nccr("check", tmp_path / "b", data_path).stderr
    with child_sidecar(tmp_path / "b"):
        assert "warning: b: No attacks were run" in capfd.readouterr().err
    assert "train extra" in run_nccr("demo", status=2, prelude=WITHOUT_TRAIN_EXTRA).stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_fit_leaves_the_earlier_bundle(
    model_path, data_path, golden_path, tmp_path, number, status
):
    bundle = tmp_path / "bundle"
    shutil.copy(golden_path, bundle)
    # A shell starts background jobs with SIGINT ignored, and Python keeps that.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = nccr_command("fit", model_path, data_path, "-o", bundle, prelude=heed)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("Attacking" in line for line in process.stderr)
        process.send_signal(number)
        assert process.wait(60) == status
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [golden_path.read_bytes()]


def test_check_writes_a_verdict_for_each_row(golden, golden_path, mixed, tmp_path):
    x = np.tile(mixed, (3, 1, 1, 1))
    np.save(tmp_path / "x.npy", x)
    done = run_nccr("check", golden_path, tmp_path / "x.npy", "-o", tmp_path / "v.csv", "--json")
    header, *rows = csv.reader((tmp_path / "v.csv").read_text().splitlines())

    result = golden.check(x)
    columns = range(len(x)), result.prediction, result.flagged * 1, result.reason, result.p_value
    assert header == ["id", "prediction", "flagged", "reason", "p_value"]
    assert rows == [list(map(str, row)) for row in zip(*columns, strict=True)]
    assert json.loads(done.stdout)["flagged"] == result.flagged.sum()


def test_check_names_a_range_mistake(golden_path, clean, tmp_path):
    np.save(tmp_path / "x.npy", clean * 255)
    assert "run from 0 to 255" in run_nccr("check", golden_path, tmp_path / "x.npy").stderr


def test_calibrate_in_place(golden_path, data_path, tmp_path):
    bundle = shutil.copy(golden_path, tmp_path / "bundle")
    done = run_nccr("calibrate", bundle, data_path, "-o", bundle, "--fpr", "0.1")
    assert "450 training rows" in done.stdout
    assert nccr.load(bundle).fpr == 0.1
    assert "10% false alarms" in run_nccr("inspect", bundle).stdout


def test_inspect_a_model(tmp_path):
    path = graphs.saved(graphs.baked_token(), tmp_path)
    found = json.loads(run_nccr("inspect", path, "--json").stdout)
    assert found["inputs"] == [
        {"name": "x", "dtype": "float32", "shape": [-1, 4, 6], "batch_axis": 0}
    ]
    assert (found["route"], found["classes"]) == ("one row per call", 3)
    assert found["taps"][0] == {"name": "hidden", "channels": 8}


def test_a_models_names_stay_text(tmp_path):
    g = graphs.Graph(["n", 6])
    model = g.model(g.dense(g.op("Relu", g.dense("x", 6, 8)), 8, 3, name="[/b]\x1b[2J"))
    assert r"[/b]\x1b[2J" in run_nccr("inspect", graphs.saved(model, tmp_path)).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit {model} {data} -o {tmp}/b --fpr 0.001", "too few rows"),
        ("fit {model} {data} -o {tmp}/b --noise 4/0", "such as 8/255"),
        ("fit {model} {data} -o {tmp}/absent/b", "there is no folder"),
        ("fit {model} {data} -o {model}", "would overwrite an input"),
        ("fit {data} {model} -o {tmp}/b", "not an ONNX model"),
        ("fit {model} {data}", "Missing option"),
        ("check {model} {data}", "not an nccr bundle"),
        ("check {bundle} {model} -o {tmp}/v.csv", "not data that nccr reads"),
        ("calibrate {bundle} {data} -o {tmp}/b --fpr 2", "1% is 0.01"),
        ("check {bundle} {model} -o {data}", "is not a CSV of verdicts"),
        ("check {bundle} {data} -o -", "takes a file name"),
        ("inspect {tmp}/absent", "No such file"),
        ("serve {bundle} {bundle}", "NAME=BUNDLE"),
        ("serve {bundle} --mode block", "shadow"),
    ],
)
def test_bad_input_ends_with_2(command, message, model_path, data_path, golden_path, tmp_path):
    names = {"model": model_path, "data": data_path, "bundle": golden_path, "tmp": tmp_path}
    done = run_nccr(*(word.format(**names) for word in command.split()), status=2)
    assert message in done.stderr
    assert not done.stdout
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_is_no_fault(golden_path):
    command = nccr_command("inspect", golden_path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 141


def test_an_internal_fault_ends_with_3(golden_path, data_path):
    sabotage = "import nccr; nccr.Detector._check = lambda *_: 1 / 0"
    done = run_nccr("check", golden_path, data_path, status=3, prelude=sabotage)
    assert "fault in nccr" in done.stderr
