import json
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.support.digits import UNSEEN_ROWS, digits
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr

HOSTILE = "<script>[bold]$x^$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def rows(tmp_path):
    x, y = (array[UNSEEN_ROWS] for array in digits())
    np.savez(tmp_path / "rows.npz", x=x, y=y)
    return tmp_path / "rows.npz"


def test_the_table_the_json_and_the_page_agree(golden_path, rows, adversarial, tmp_path):
    np.save(tmp_path / "mine.npy", adversarial)
    done = run_nccr(
        *("evaluate", golden_path, rows, "-o", tmp_path / "out", "--attacks=fgsm", "--epsilon=0.2"),
        *("--samples", f"{HOSTILE}={tmp_path / 'mine.npy'}", "--threads=1"),
        *("--classes", ",".join(f"{HOSTILE}{digit}" for digit in range(10))),
    )
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    page = Page(tmp_path / "out" / "index.html")

    fgsm, mine = report["attacks"]
    assert (mine["name"], mine["flagged"]["0.05"]["rate"]) == (HOSTILE, 1)
    for shown in (done.stdout, page.text):
        for text in (HOSTILE, "FGSM 51/255", f"{fgsm['auroc']['value']:.3f}", "Not measured"):
            assert text in shown
    assert "script" not in page.tags
    assert {address[:5] for address in page.addresses} == {"data:", "#atta"}


def test_without_torch_it_counts_false_alarms_and_says_what_it_left_out(golden_path, rows):
    done = run_nccr("evaluate", golden_path, rows, "--json", prelude=WITHOUT_TRAIN_EXTRA)
    report = json.loads(done.stdout)
    assert report["attacks"] == report["adaptive"] == []
    assert report["corruptions"]
    assert "warning: No attacks were run" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", __file__], "-o takes a folder"),
        (["--samples=a/x.npy", "--samples=b/x.npy"], "named 'x'"),
        (["--samples=name="], "NAME=DATA"),
    ],
)
def test_bad_arguments(golden_path, rows, arguments, message):
    assert message in run_nccr("evaluate", golden_path, rows, *arguments, status=2).stderr


def test_gates_set_the_status_and_the_page_shows_both_releases(
    golden_path, rows, clean, adversarial, tmp_path
):
    def run(samples, folder, *options, status):
        np.save(tmp_path / "mine.npy", np.resize(samples, (40, *samples.shape[1:])))
        given = ("--attacks=none", f"--samples={tmp_path / 'mine.npy'}", "--threads=1", *options)
        return run_nccr(
            "evaluate", golden_path, rows, "-o", tmp_path / folder, *given, status=status
        )

    gates = ("--min-caught=0.9", "--max-false-alarms=0.1")
    assert run(adversarial, "old", *gates, status=0).stdout.count(": passed") == 2
    done = run(clean, "new", *gates, f"--baseline={tmp_path / 'old' / 'report.json'}", status=1)
    assert "does not pass --min-caught 0.9 or --baseline" in done.stderr
    page = Page(tmp_path / "new" / "index.html").text
    for text in ("Failed: --baseline", "Passed: --max-false-alarms", "This release", "-100.0"):
        assert text in page
