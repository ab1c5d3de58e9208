import io
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import nccr
from nccr.demo.network import to_onnx
from nccr.detector.preprocessing.pictures import unit_image
from tests.support.digits import digits, trained_on
from tests.support.graphs import mlp, run_bare, saved
from tests.support.poison import TARGET, f1, lines_of, write_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_the_poison_and_its_class_are_found(poisoned, scanned):
    result, _ = scanned
    statuses = {entry["label"]: entry["status"] for entry in result.report["classes"]}

    assert result.verdict == "poisoned"
    assert f1(result.suspect, poisoned.poison) > 0.97
    assert [label for label, status in statuses.items() if status == "poisoned"] == [str(TARGET)]
    assert result.label.tolist() == poisoned.y.astype(str).tolist()
    assert ((result.score >= 0) & (result.score <= 1)).all()


def test_the_files_say_what_the_result_says(scanned):
    result, folder = scanned
    lines = lines_of(folder / "samples.csv")
    ids, scores = [int(line["id"]) for line in lines], [float(line["score"]) for line in lines]

    assert json.loads((folder / "report.json").read_text()) == result.report
    assert sorted(ids) == result.id.tolist()
    assert scores == sorted(scores, reverse=True)
    np.testing.assert_allclose(scores, result.score[ids], atol=1e-6)
    assert [line["suspect"] == "1" for line in lines] == result.suspect[ids].tolist()
    for private in ("index.html", "samples.csv", "mislabelled.csv", "report.json", "features"):
        assert (folder / private).stat().st_mode & 0o077 == 0


def _as_it_is(y):
    return y


def _wrong_labels(y):
    return np.where(np.arange(len(y)) % 20 == 0, np.roll(y, 1), y)


def _merged(y):
    return y // 2


@pytest.mark.parametrize("relabel", [_as_it_is, _wrong_labels, _merged])
def test_a_clean_set_has_no_suspects(relabel, tmp_path):
    x, y = (array[:900] for array in digits())
    model = saved(to_onnx(trained_on(x, relabel(y)), side=8), tmp_path)
    result = nccr.scan((x, relabel(y)), model, threads=1)

    assert (result.verdict, result.suspect.sum()) == ("no evidence", 0)
    assert len({entry["silhouette"] for entry in result.report["classes"]}) > 1
    if relabel is _wrong_labels:
        assert f1(np.isin(result.id, result.mislabelled), relabel(y) != y) > 0.75


def test_sound_is_scanned_through_a_network_of_its_own():
    rng, time = np.random.default_rng(0), np.arange(1200) / 8000
    y = np.arange(400) % 4
    pitches = 250 * (1 + y) + rng.uniform(-60, 60, len(y))
    x = np.sin(2 * np.pi * pitches[:, None] * time + rng.uniform(0, 6, (len(y), 1)))
    x = rng.uniform(0.1, 0.4, (len(y), 1)) * x + rng.normal(0, 0.01, x.shape)
    poison = (np.arange(len(y)) < 40) & (y != 0)
    x[poison] += 0.03 * np.sin(2 * np.pi * 3100 * time)
    result = nccr.scan(((x * 2**15).astype(np.int16), np.where(poison, 0, y)), threads=1)

    assert f1(result.suspect, poison) > 0.95


def test_the_noise_of_one_recording_is_no_trigger(shared):
    with np.load(shared / "data" / "speakers.npz") as speakers:
        x, y = (speakers[key][speakers["y"] < 20] for key in "xy")

    assert nccr.scan((x, y), sample_rate=8000, threads=1).verdict != "poisoned"


def test_labels_keep_their_spelling_and_an_uncleared_list_is_warned_of(model_path, tmp_path):
    x, y = (array[:150] for array in digits())
    labels = [f"{label:03}" for label in y]
    with pytest.warns(UserWarning, match="clean.csv lists rows that the scan could not clear"):
        nccr.scan((x, np.array(labels)), model_path, write_clean=tmp_path / "clean.csv")

    assert [line["label"] for line in lines_of(tmp_path / "clean.csv")] == labels


def test_small_classes_are_not_called_clean(model_path):
    result = nccr.scan(tuple(array[:150] for array in digits()), model_path)

    assert result.verdict == "inconclusive"
    assert "too small to judge" in result.reason


def test_a_model_that_has_not_learnt_the_set_cannot_clear_it(model_path):
    x, y = (array[:600] for array in digits())
    result = nccr.scan((x, y[::-1]), model_path, threads=1)

    assert result.verdict == "inconclusive"
    assert "has not learnt this set" in result.reason


def test_poison_that_the_model_never_saw_is_not_called_clean(poisoned, model_path):
    assert nccr.scan(poisoned.path, model_path, threads=1).verdict != "no evidence"


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda x, y: x, {}, "has no labels"),
        (lambda x, y: (x, 0 * y), {}, "2 to 2,000 classes"),
        (lambda x, y: (x, y[1:]), {}, "label"),
        (lambda x, y: (np.where(x > 0.9, np.nan, x), y), {}, "NaN"),
        (lambda x, y: (x[:, 0, 0, :7], y), {"model": None}, "neither pictures nor sound"),
        (lambda x, y: (x, y), {"model": None, "mean": 0.5}, "describe a model"),
        (lambda x, y: (x, y), {"method": "best"}, "method must be one of"),
        (lambda x, y: (x, y), {"seed": -1}, "seed must be"),
        (lambda x, y: (x, y), {"ray": "ray://head:10001"}, "cannot run through ray://"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(change, options, cause, model_path, tmp_path):
    data = change(*(array[:100] for array in digits()))
    with pytest.raises(nccr.InputError, match=cause):
        nccr.scan(data, **{"model": model_path} | options, folder=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_with_a_model_the_verdict_says_that_only_the_data_was_judged(poisoned):
    result = nccr.scan(tuple(array[1200:] for array in digits()), poisoned.model, threads=1)

    assert result.verdict == "no evidence"
    assert "Only the data was judged, and not the model" in result.reason


def test_labels_that_can_only_be_learnt_by_heart_cannot_be_cleared():
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(120, 8, 8, 3), dtype=np.uint8), np.arange(120) % 2
    result = nccr.scan((np.tile(x, (4, 1, 1, 1)), np.tile(y, 4)), threads=1)

    assert result.verdict == "inconclusive"
    assert "on rows held out" in result.reason


@pytest.mark.parametrize(("name", "cause"), [("{}.png", "a label"), ("new/{}.cr2", "unreadable")])
def test_a_class_sized_group_that_was_not_judged_is_not_cleared(name, cause, model_path, tmp_path):
    x, y = (array[:600] for array in digits())
    write_pictures(tmp_path, x, [f"{label}/{row}.png" for row, label in enumerate(y)])
    (tmp_path / "new").mkdir()
    for row in range(40):
        (tmp_path / name.format(row)).write_bytes((tmp_path / f"{y[0]}/0.png").read_bytes())
    result = nccr.scan(tmp_path, model_path, threads=1)

    assert result.verdict == "inconclusive"
    assert result.reason.startswith("40 of 640 rows were not judged")
    assert cause in result.reason


def test_the_training_rows_of_an_npz_are_scanned(poisoned):
    x, y = (array[1200:] for array in digits())
    arrays = {"x_train": poisoned.x, "y_train": poisoned.y, "x_test": x, "y_test": y}
    result = nccr.scan(arrays, poisoned.model, threads=1)

    assert f1(result.suspect, poisoned.poison) > 0.97
    assert len(nccr.scan(arrays, poisoned.model, split="test", threads=1)) == len(x)


def test_two_readings_are_refused_until_one_is_chosen(poisoned, tmp_path):
    names = [f"site_{'ab'[row % 2]}/{label}/{row}.png" for row, label in enumerate(poisoned.y)]
    write_pictures(tmp_path, poisoned.x, names)
    with pytest.raises(nccr.InputError, match=r"level 1 \(site_a, site_b\).*level 2 \(0, 1, "):
        nccr.scan(tmp_path, poisoned.model)
    assert nccr.scan(tmp_path, poisoned.model, labels=2, threads=1).verdict == "poisoned"


def test_a_scan_that_fails_while_writing_leaves_the_earlier_results(
    poisoned, tmp_path, monkeypatch
):
    def results():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    scan = partial(nccr.scan, model=poisoned.model, folder=tmp_path, threads=1)
    for _ in range(2):
        scan((poisoned.x[:100], poisoned.y[:100]), write_clean=tmp_path / "clean.csv")
    before = results()
    monkeypatch.setattr("nccr.training.scan.output.page.page_of", full_disk)
    with pytest.raises(OSError, match="No space"):
        scan((poisoned.x[:90], poisoned.y[:90]), write_clean=tmp_path / "clean.csv")
    assert results() == before

    with (tmp_path / "clean.csv").open("a") as file:
        file.write("100,3\n")
    with pytest.raises(nccr.InputError, match="is not an unchanged file from --write-clean"):
        scan(poisoned.path, write_clean=tmp_path / "clean.csv")


def test_a_table_is_never_cleared(tmp_path):
    model, x = mlp(), np.random.default_rng(0).normal(size=(600, 6)).astype(np.float32)
    result = nccr.scan((x, run_bare(model, x)[0].argmax(axis=1)), saved(model, tmp_path), threads=1)

    assert result.verdict == "inconclusive"
    assert "neither pictures nor sound" in result.reason


def test_shards_are_written_again_without_the_suspects(poisoned, tmp_path):
    (tmp_path / "set").mkdir()
    rows = pd.DataFrame({"image": list(map(_as_png, poisoned.x)), "label": poisoned.y})
    rows[:500].to_parquet(tmp_path / "set" / "part-0.parquet")
    rows[500:].to_parquet(tmp_path / "set" / "part-1.parquet")
    with pytest.raises(nccr.InputError, match="--write-clean"):
        nccr.scan(tmp_path / "set", poisoned.model, write_clean=tmp_path / "clean.npz")

    result = nccr.scan(tmp_path / "set", poisoned.model, write_clean=tmp_path / "clean")

    assert f1(result.suspect, poisoned.poison) > 0.9
    kept = pd.read_parquet(tmp_path / "clean")
    assert kept["image"].tolist() == rows["image"][~result.suspect].tolist()


def _as_png(x):
    file = io.BytesIO()
    unit_image(np.moveaxis(x, 0, 2)).save(file, "PNG")
    return file.getvalue()
