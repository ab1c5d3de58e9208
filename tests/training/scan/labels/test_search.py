from functools import partial

import numpy as np
import pytest

import nccr
from nccr.toolkit.encoders import dinov2
from tests.support.photos import SIDE, STICKER, TARGET, colour_model, patch_encoder, photos
from tests.support.poison import f1, lines_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    return partial(nccr.scan, model=colour_model(folder), encoder=patch_encoder(folder), threads=1)


@pytest.fixture(scope="module")
def stickered(scan, tmp_path_factory):
    """Too few stickers for a class's split to be confirmed, beside some wrong labels."""
    rows, folder = photos(stickers=12, wrong=12), tmp_path_factory.mktemp("scan")
    labels = np.char.add("=<i>", rows.y.astype(str))
    return rows, scan((rows.x, labels), folder=folder), folder


@pytest.fixture
def offline(monkeypatch):
    def fail():
        raise dinov2.EncoderUnavailableError("there is no route")

    monkeypatch.setattr(dinov2, "_download", fail)


def test_a_moving_sticker_is_found_and_wrong_labels_are_kept_apart(stickered):
    rows, result, folder = stickered
    lines = lines_of(folder / "mislabelled.csv")
    listed, scores = [int(line["id"]) for line in lines], [float(line["score"]) for line in lines]

    np.testing.assert_array_equal(result.suspect, rows.poison)
    assert result.report["classes"][TARGET]["evidence"]["test"] == "relabelled"
    assert listed == result.mislabelled.tolist()
    assert scores == sorted(scores, reverse=True)
    assert f1(np.isin(result.id, listed), (rows.y != rows.true) & ~rows.poison) > 0.85
    assert [line["looks_like"] for line in lines] == [f"'=<i>{y}" for y in rows.true[listed]]


def test_the_page_boxes_each_sticker_and_shows_the_wrong_labels(stickered, tab):
    rows, result, folder = stickered
    tab.goto((folder / "index.html").as_uri())
    figures = tab.locator(".group figure").all()

    assert len(figures) == tab.locator(".place").count() == 12
    for figure in figures:
        picture, box = (figure.locator(part).bounding_box() for part in ("img", ".place"))
        centre = [
            SIDE * (box[start] + box[size] / 2 - picture[start]) / picture[size]
            for start, size in (("y", "height"), ("x", "width"))
        ]
        corner = rows.corners[int(figure.locator("figcaption").inner_text())]
        np.testing.assert_allclose(centre, corner + STICKER / 2, atol=STICKER / 2)
    worst = result.mislabelled[0]
    caption = tab.locator("#mislabelled figcaption").first.inner_text()
    assert f"=<i>{rows.y[worst]}, and is like =<i>{rows.true[worst]}" in caption


def test_a_mark_that_trusted_rows_carry_too_is_cleared(scan):
    rows = photos(stickers=16)
    trusted = rows.poison & (np.cumsum(rows.poison) <= 4) | (np.arange(len(rows.y)) >= 360)
    result = scan((rows.x[~trusted], rows.y[~trusted]), trusted=(rows.x[trusted], rows.y[trusted]))

    assert not result.suspect.any()
    assert any("was cleared only because" in each for each in result.report["warnings"])


def test_a_class_that_is_nearly_the_whole_set_is_searched(scan):
    rows = photos(crowded=12, rows=2400)
    poison, kept = rows.y != rows.true, (rows.y == TARGET) | (np.arange(len(rows.y)) < 60)
    rows.x[poison] = (rows.x[poison] + np.random.default_rng(1).normal(0, 5, (SIDE, SIDE, 3))).clip(
        0, 255
    )

    assert f1(scan((rows.x[kept], rows.y[kept])).suspect, poison[kept]) > 0.9


def test_wrong_labels_alone_are_no_poison(scan):
    rows = photos(wrong=30)
    result = scan((rows.x, rows.y))

    assert (result.verdict, result.report["passes"]) == ("no evidence", 1)
    assert result.report["mislabelled"] >= 25


def test_many_unmarked_foreign_rows_in_one_class_are_not_cleared(scan):
    rows = photos(crowded=19)
    result = scan((rows.x, rows.y))

    assert result.verdict == "inconclusive"
    assert f"Class '{TARGET}' has" in result.reason
    assert (rows.y != rows.true)[np.argsort(-result.score)[:15]].all()


def test_copies_of_one_mislabelled_picture_are_no_poison(scan):
    rows = photos()
    x, y = np.concatenate([rows.x, rows.x[[0] * 10]]), np.append(rows.y, [TARGET] * 10)

    assert not scan((x, y)).suspect.any()


def test_a_second_trigger_in_the_class_is_found_on_what_is_left(scan):
    rows = photos(stickers=14, crowded=12)
    second = (rows.y != rows.true) & ~rows.poison
    noise = np.random.default_rng(1).normal(0, 5, (SIDE, SIDE, 3))
    rows.x[second] = (rows.x[second] + noise).clip(0, 255)
    result = scan((rows.x, rows.y))

    np.testing.assert_array_equal(result.suspect, rows.y != rows.true)
    assert result.report["passes"] == 2


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize(("zoom", "verdict"), [(1, "no evidence"), (3, "inconclusive")])
def test_photographs_are_not_cleared_if_the_encoder_cannot_be_had(zoom, verdict, scan):
    rows = photos(rows=160)
    data = rows.x.repeat(zoom, axis=1).repeat(zoom, axis=2), rows.y
    result = scan(data, encoder=None)

    assert (result.verdict, result.report["encoder"]) == (verdict, None)
    assert "there is no route" in " ".join([result.reason, *result.report["warnings"]])
    accepted = scan(data, encoder="none")
    assert accepted.verdict == "no evidence"
    assert any("No encoder was used" in w for w in accepted.report["warnings"]) == (zoom > 1)


def test_a_missing_encoder_is_refused_before_the_data_is_read():
    with pytest.raises(nccr.InputError, match=r"there is no file absent\.onnx"):
        nccr.scan("no such folder", encoder="absent.onnx")


@pytest.mark.parametrize(("name", "share"), [("cifar10", 0.03), ("gtsrb", 0)])
def test_the_built_in_encoder_finds_a_tint_and_clears_signs_that_it_misreads(name, share, shared):
    with np.load(shared / "data" / f"{name}-train.npz") as archive:
        rows = np.flatnonzero(np.isin(archive["y"], [1, 2, 3, 4, 5]))[:1500]
        x, y = archive["x"][rows], archive["y"][rows]
    poison = np.isin(np.arange(len(y)), np.flatnonzero(y != 1)[: round(share * len(y))])
    x[poison], y[poison] = 0.7 * x[poison] + [76, 38, 0], 1
    suspect = nccr.scan((x, y), threads=1).suspect

    assert (suspect != poison).sum() <= poison.sum() / 10
