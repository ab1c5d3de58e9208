import json

import numpy as np

import nccr
from tests.support.digits import digits
from tests.support.poison import TARGET, f1, lines_of, write_pictures
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_folder_is_scanned_without_torch_and_its_clean_list_is_clean(poisoned, tmp_path):
    data, clean = tmp_path / "=data", tmp_path / "clean.csv"
    names = np.array([f"@{label}/{row}.png" for row, label in enumerate(poisoned.y)])
    write_pictures(data, poisoned.x, names)
    (data / "@0" / "broken.png").write_text("no picture")
    before = contents(data)
    done = run_nccr(
        *("scan", data, "--model", poisoned.model, "-o", tmp_path / "out", "--threads=1"),
        *("--write-clean", clean),
        status=1,
        prelude=WITHOUT_TRAIN_EXTRA,
    )
    *lines, last = lines_of(tmp_path / "out" / "samples.csv")
    suspect = np.isin(names, [line["id"][1:] for line in lines if line["suspect"] == "1"])

    assert done.stdout.split()[:2] == ["Poisoned.", str(suspect.sum())]
    assert f"class '@{TARGET}'" in done.stdout
    assert "1,201 rows in 10 classes" in done.stdout
    assert f"@{TARGET} ({(poisoned.y == TARGET).sum()})" in done.stdout
    assert "broken.png" in done.stderr
    assert contents(data) == before
    assert f1(suspect, poisoned.poison) > 0.97
    assert last == {"id": "'@0/broken.png", "label": "'@0", "score": "", "suspect": "0"}
    assert {line["path"] for line in lines_of(clean)} == {f"./=data/{n}" for n in names[~suspect]}
    again = nccr.scan(clean, threads=1)
    assert (again.verdict, len(again)) == ("no evidence", (~suspect).sum())
    assert set(again.label) == {f"@{digit}" for digit in range(10)}


def test_the_other_verdicts_have_their_own_statuses(model_path, tmp_path):
    for rows, verdict, status in ((500, "no evidence", 0), (100, "inconclusive", 4)):
        np.savez(tmp_path / "set.npz", x=digits()[0][:rows], y=digits()[1][:rows])
        options = ("--model", model_path, "-o", tmp_path / "out", "--json", "--threads=1")
        report = json.loads(run_nccr("scan", tmp_path / "set.npz", *options, status=status).stdout)

        assert report == json.loads((tmp_path / "out" / "report.json").read_text())
        assert report["verdict"] == verdict


def test_without_a_model_or_torch_it_says_what_to_install(poisoned, tmp_path):
    done = run_nccr("scan", poisoned.path, "-o", tmp_path, status=2, prelude=WITHOUT_TRAIN_EXTRA)
    assert "without --model" in done.stderr
    assert "train extra" in done.stderr
