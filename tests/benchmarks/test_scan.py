from pathlib import Path

import numpy as np
import pytest

from benchmarks.scan.sections import tables_of
from benchmarks.scan.sets import Case, build
from benchmarks.scan.trials import ScanOutcome, Trials


@pytest.fixture
def material(tmp_path):
    (tmp_path / "data").mkdir()
    for part in ("train", "test"):
        x = np.random.default_rng(len(part)).integers(40, 200, (400, 28, 28, 1), np.uint8)
        np.savez(tmp_path / "data" / f"mnist-{part}.npz", x=x, y=np.arange(400) % 10)
    return tmp_path


@pytest.mark.parametrize("kind", ["BadNets", "Blended", "SIG", "two targets", "all-to-all"])
def test_the_rows_marked_as_poison_are_those_that_were_changed(kind, material):
    found = build(Case("mnist", kind, 10), material)
    clean = build(Case("mnist", "as it is"), material)
    labels = {row.tobytes(): label for row, label in zip(clean.x, clean.y, strict=True)}
    untouched = [labels.get(row.tobytes()) == y for row, y in zip(found.x, found.y, strict=True)]

    assert found.poison.sum() == 40
    np.testing.assert_array_equal(found.poison, np.logical_not(untouched))


def test_f1_counts_both_kinds_of_error():
    assert ScanOutcome("poisoned", found=6, missed=3, mistaken=1, rows=100).f1 == 0.75
    assert ScanOutcome("no evidence", found=0, missed=9, mistaken=0, rows=100).f1 == 0


def test_the_docs_have_a_filled_place_for_every_table(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "results" / "scan.md").read_text(encoding="utf-8")
    for name in tables_of(Trials(tmp_path, tmp_path)):
        assert page.count(f"<!-- table: {name} -->\n\n|") == 1
