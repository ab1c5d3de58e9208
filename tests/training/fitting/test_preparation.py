"""Fitting on pictures that are larger and wider than the model's input."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

import nccr
from nccr.detector.detector import bundle_of
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits
from tests.support.graphs import Graph, saved
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr

pytestmark = [
    pytest.mark.usefixtures("no_gradients"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def photographs(rows, margin):
    """Each digit at four times its size, with grain, and with this margin on the left and right."""
    x, y = (array[rows] for array in digits())
    large = np.pad(x[:, 0].repeat(4, 1).repeat(4, 2), [(0, 0), (0, 0), (margin, margin)])
    grain = np.random.default_rng(len(x)).normal(0, 0.15, large.shape)
    return (255 * (large + grain).clip(0, 1)).astype(np.uint8), y


@pytest.mark.parametrize("labelled", [True, False])
def test_the_crop_that_the_model_needs_is_chosen_and_said(model_path, labelled):
    x, y = photographs(FIT_ROWS, margin=16)
    detector = nccr.fit(model_path, (x, y if labelled else None), 0.05, seed=0)
    assert bundle_of(detector).preprocessing == {"crop": 1}
    assert detector.report["notes"][0].startswith("Chose --crop 1.")
    assert not labelled or detector.report["data"]["accuracy"] > 0.85


def test_pictures_that_need_stretching_are_stretched(model_path):
    x, y = photographs(FIT_ROWS, margin=0)
    detector = nccr.fit(model_path, (x.repeat(2, axis=2), y), 0.05, seed=0)
    assert bundle_of(detector).preprocessing == {}


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("kept", [slice(8, 40), slice(None)])
def test_the_rate_holds_however_a_client_resizes(model_path, kept, antialias):
    detector = nccr.fit(model_path, photographs(FIT_ROWS, margin=8), 0.05, seed=0)
    x = torch.tensor(photographs(UNSEEN_ROWS, margin=8)[0][:, None, :, kept]) / 255
    rows = torch.nn.functional.interpolate(x, (8, 8), mode="bilinear", antialias=antialias)
    # With 315 rows to set a rate of 5%, and 397 to test it, chance alone often nears 8%.
    assert detector.check(rows.numpy()).flagged.mean() < 0.09


def test_a_models_own_files_and_a_folder_of_splits(model_path, tmp_path):
    x, y = photographs(slice(500, 800), margin=16)
    for row, (pixels, label) in enumerate(zip(x, y, strict=True)):
        folder = tmp_path / "set" / ("train", "valid", "test")[row % 3] / NAMES[label].title()
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{row}.png")
    model = shutil.copy(model_path, tmp_path)
    config = {"id2label": {i: f"{name}, digit {i}" for i, name in enumerate(NAMES)}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "preprocessor_config.json").write_text('{"do_resize": true, "resample": 3}')
    options = "-o", tmp_path / "bundle", "--fpr=0.05", "--json"
    done = run_nccr("fit", model, "--crop", tmp_path / "set", *options, prelude=WITHOUT_TRAIN_EXTRA)
    report = json.loads(done.stdout)

    assert report["rows"]["given"] == 200
    assert "Left out train (100)" in report["notes"][0]
    assert "(centre crop 1, bicubic)" in report["data"]["read_as"]
    assert report["data"]["accuracy"] > 0.85


def test_the_sample_rate_that_the_labels_favour_is_chosen(tmp_path):
    pitches, time = np.array([400, 1000, 2200]), np.arange(400) / 8000
    g = Graph(["n", 400])
    waves = np.hstack([wave(2 * np.pi * np.outer(time, pitches)) for wave in (np.sin, np.cos)])
    strengths = g.op("Relu", g.op("MatMul", "x", np.hstack([waves, -waves]).astype(np.float32)))
    model = g.model(g.op("MatMul", strengths, np.tile(np.eye(3, dtype=np.float32), (4, 1))))
    rng = np.random.default_rng(0)
    for row in range(120):
        (folder := tmp_path / "set" / str(row % 3)).mkdir(parents=True, exist_ok=True)
        tone = np.sin(2 * np.pi * pitches[row % 3] * np.arange(2400) / 48000 + rng.uniform(0, 6))
        soundfile.write(folder / f"{row}.wav", 0.5 * tone + rng.normal(0, 0.05, 2400), 48000)
    detector = nccr.fit(saved(model, tmp_path), tmp_path / "set", 0.05, seed=0)

    assert bundle_of(detector).preprocessing == {"sample_rate": 8000}
    assert detector.report["data"]["accuracy"] == 1
