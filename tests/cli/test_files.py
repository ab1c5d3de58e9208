"""The commands on a folder of images."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import nccr
from tests.support.digits import FIT_ROWS, digits
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr

X, Y = (array[FIT_ROWS][:300] for array in digits())
PIXELS = (X[:, 0] * 255).round().astype(np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    for number, (pixels, label) in enumerate(zip(PIXELS, Y, strict=True)):
        (root / str(label)).mkdir(exist_ok=True)
        Image.fromarray(pixels).convert("RGB").save(root / str(label) / f"{number}.png")
    (root / "3/broken.png").write_text("not a picture")
    return root


def test_the_bundle_converts_as_fit_did(model_path, folder, tmp_path):
    bundle, verdicts = tmp_path / "bundle", tmp_path / "v.csv"
    options = "--fpr", "0.05", "--mean", "0.1", "--std", "1/2"
    done = run_nccr("fit", model_path, folder, "-o", bundle, *options, prelude=WITHOUT_TRAIN_EXTRA)
    assert "8x8 grey pixels from 0 to 1, less 0.1, over 0.5" in done.stdout
    assert "1 file was left out. 3/broken.png" in done.stderr

    found = json.loads(run_nccr("check", bundle, folder, "-o", verdicts, "--json", status=4).stdout)
    assert (found["rows"], list(found["skipped"])) == (300, ["3/broken.png"])
    *judged, last = verdicts.read_text().splitlines()
    assert last == "3/broken.png,,1,unscored,"
    p_values = {r["id"]: float(r["p_value"]) for r in csv.DictReader(judged)}
    wanted = nccr.load(bundle).check((PIXELS[:, None] / np.float32(255) - np.float32(0.1)) * 2)
    assert [p_values[f"{y}/{number}.png"] for number, y in enumerate(Y)] == wanted.p_value.tolist()

    Image.fromarray(PIXELS[0]).resize((16, 16)).save(tmp_path / "large.png")
    assert "were resized first" in run_nccr("check", bundle, tmp_path / "large.png").stdout

    done = run_nccr("calibrate", bundle, folder, "-o", bundle)
    assert "150 training rows" in done.stdout
    assert "3/broken.png" in done.stderr


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("no_gradients")
def test_a_bundle_that_was_not_told_the_conversion_does_not_guess(model_path, folder, tmp_path):
    nccr.fit(model_path, X * 2 - 1, 0.05).save(tmp_path / "bundle")
    assert "--mean" in run_nccr("check", tmp_path / "bundle", folder, status=2).stderr


def test_names_stay_text(golden_path, tmp_path):
    names = ["=1+1.png", "@a.png", "-a.png", 'a,"b".png', "a;=b.png", "line\nbreak é.png"]
    (folder := tmp_path / "images").mkdir()
    for name in names:
        Image.fromarray(PIXELS[0]).save(folder / name)
    run_nccr("check", golden_path, folder, "-o", tmp_path / "v.csv")
    for delimiter in ",;":
        with (tmp_path / "v.csv").open(newline="", encoding="utf-8") as file:
            lines = list(csv.reader(file, delimiter=delimiter))
        assert not any(cell.startswith(("=", "@", "-")) for line in lines for cell in line)
        if delimiter == ",":
            assert sorted(line[0].lstrip("'") for line in lines[1:]) == sorted(names)
