import csv
import io
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.conftest import GOLDEN
from tests.support.reviews import marks_in, quarantined, reviewing
from tests.support.web import call


@pytest.fixture
def review(golden_path, adversarial, tmp_path):
    quarantined(tmp_path, adversarial[:4], peer="ipv4:192.0.2.1:4000", request_id="=1+1")
    quarantined(tmp_path, adversarial[4:6], 3600, reason="atypical", prediction=7, peer="other")
    with reviewing(golden_path, tmp_path) as running:
        yield running


def exported(review, query=""):
    return list(csv.DictReader(io.StringIO(review.text(f"flagged.csv{query}").lstrip("\ufeff"))))


def test_nothing_is_given_without_the_token_or_under_another_name(review):
    for path in ("/", "/flagged.csv", f"{review.root[:-2]}/", "/%C3%A9/", f"/x{review.root}"):
        assert call(review.url, path).code == 403
    assert review.get(Host="rebound.example").code == 403
    assert review.get(Host="localhost:9").code == 200
    headers = review.get("small-0.png").headers
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://other.example"}, {"Origin": "null"}, {"Content-Type": "text/plain"}],
)
def test_another_site_cannot_mark(review, tmp_path, headers):
    assert review.mark([0, "", "attack"], **headers).code == 403
    assert marks_in(tmp_path) == [0, 0]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("", 6),
        ("?reason=atypical&caller=", 2),
        ("?answer=3", 4),
        ("?caller=192.0.2", 4),
        ("?caller=1%2B1", 4),
        ("?since=2026-03-01T00:30", 2),
        ("?until=2026-03-01T01:00:02%2B01:00", 2),
        ("?marked=harmless", 1),
        ("?marked=unmarked", 5),
        ("?by=class&group=class-7", 2),
    ],
)
def test_the_page_and_its_export_follow_the_filters(review, query, rows):
    review.mark([0, "", "harmless"])
    assert f"<b>{rows}</b> of 6 rows" in review.text(query)
    assert len(exported(review, query)) == rows


def test_a_bad_address_gets_a_message(review):
    for path, code in (("?since=soon", 400), ("row-99", 404), ("sound-0.wav", 404)):
        answer = review.get(path)
        assert (answer.code, b"Back to the flagged rows" in answer.body) == (code, True)
    assert review.mark([0, "", "../x"]).code == 400


def test_the_export_can_be_reviewed_again(review, golden_path, adversarial, tmp_path_factory):
    review.mark([1, "", "attack"])
    lines = exported(review)
    assert [line["mark"] for line in lines[:2]] == ["", "attack"]
    assert (lines[0]["caller"], lines[0]["request_id"]) == ("192.0.2.1", "'=1+1")

    copy = tmp_path_factory.mktemp("export")
    zipfile.ZipFile(io.BytesIO(review.get("flagged.zip").body)).extractall(copy)
    first = np.asarray(Image.open(min(copy.glob("pictures/*.png"))))
    assert first / 255 == pytest.approx(adversarial[0, 0], abs=0.005)
    with reviewing(golden_path, copy / "quarantine") as again:
        assert exported(again) == lines


def test_a_released_quarantine_opens(golden_path, tmp_path):
    shutil.copytree(GOLDEN / "quarantine-1", tmp_path / "digits")
    with reviewing(golden_path, tmp_path) as review:
        assert "<b>2</b> of 2 rows" in review.text()
        assert "After the nudge" in review.text("row-0")


def test_a_damaged_file_is_named_and_the_rest_are_shown(review, adversarial, tmp_path):
    [cut] = quarantined(tmp_path, adversarial[:1], 50)
    cut.write_bytes(cut.read_bytes()[:200])
    quarantined(tmp_path, adversarial[:1], 51, prediction="three")
    quarantined(tmp_path, adversarial[:1], 52, prediction=10)
    page = review.text()
    assert f"cannot be read: 3. The first is {cut.name}" in page
    assert "<b>6</b> of 6 rows" in page


def test_a_callers_address_is_matched_whole_and_other_text_in_part(golden_path, clean, tmp_path):
    quarantined(tmp_path, clean[:2], forwarded_for="192.0.2.1")
    quarantined(tmp_path, clean[2:5], 2, forwarded_for="192.0.2.10")
    with reviewing(golden_path, tmp_path) as review:
        assert "<b>2</b> of 5 rows" in review.text("?caller=192.0.2.1")
        assert "<b>5</b> of 5 rows" in review.text("?caller=192.0.2.")
