"""No command replaces a file that is not an earlier output of its own kind."""

import shutil
import sys

import pytest

from nccr.cli import main
from tests.support.digits import UNSEEN_ROWS, digits
from tests.support.poison import write_pictures

STRANGERS = {
    "weights.data": b"\0\1\2\3",
    "labels.csv": b"path,label\nphotos/0/0.png,0\n",
    "rules.yml": b"groups: []\n",
    "site/index.html": b"<!doctype html>\n<title>Our team</title>",
    "results/report.json": b'{"format": 1}',
    "table/samples.csv": b"id,value\n",
    "mine/digits.onnx": b"\x08\x09",
}


@pytest.fixture
def run(golden_path, model_path, tmp_path, monkeypatch):
    """Runs a command in this process, in a folder of a user's files. Returns its status."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(golden_path, "model.nccr")
    shutil.copy(model_path, "model.onnx")
    x, y = (array[UNSEEN_ROWS][:60] for array in digits())
    write_pictures(tmp_path / "photos", x, [f"{label}/{row}.png" for row, label in enumerate(y)])
    shutil.copy(next(tmp_path.glob("photos/0/*")), "photos/0/a.png")
    for name, content in STRANGERS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["nccr", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    # `main` sets these for a process of its own.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("warnings.showwarning", lambda *_, **__: None)
    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "check model.nccr photos -o model.onnx",
        "check model.nccr photos -o photos/0/a.png",
        "check model.nccr photos -o labels.csv",
        "calibrate model.nccr photos -o model.onnx",
        "alerts -o model.onnx",
        "alerts -o rules.yml",
        "fit model.onnx photos -o weights.data",
        "scan photos -o site",
        "scan photos -o results",
        "scan photos -o table",
        "scan photos -o new --write-clean labels.csv",
        "evaluate model.nccr photos -o site",
        "evaluate model.nccr photos -o results",
        "demo -o mine",
    ],
)
def test_a_strangers_file_is_refused_and_kept(run, command, tmp_path, capsys):
    before = contents(tmp_path)
    assert run(command) == 2
    assert "will not overwrite it" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("check model.nccr photos -o photos/verdicts.csv", 0),
        ("calibrate model.nccr photos -o model.nccr", 0),
        ("alerts -o new.yml", 0),
        ("evaluate model.nccr photos -o table --attacks none", 0),
        ("scan photos --model model.onnx -o mine --write-clean clean.csv", 4),
    ],
)
def test_a_command_can_be_run_again(run, command, status):
    assert (run(command), run(command)) == (status, status)


def test_one_commands_results_are_not_anothers(run):
    assert run("evaluate model.nccr photos -o out --attacks none") == 0
    assert run("scan photos --model model.onnx -o out") == 2
