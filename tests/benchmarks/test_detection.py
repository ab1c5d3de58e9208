from pathlib import Path

import pytest

from benchmarks.detection.sections import Sections
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import with_table

TABLE = [("Attack", "AUROC"), (r"C&W \1", ".5")]


def test_a_table_replaces_the_one_at_its_marker_and_nothing_else():
    page = "<!-- table: a -->\n\n| old |\n|---|\n\nText.\n\n<!-- table: b -->\n\n| kept |\n"
    new = "| Attack | AUROC |\n|---|---|\n| C&W \\1 | .5 |\n"
    assert with_table(page, "a", TABLE) == page.replace("| old |\n|---|\n", new)
    assert with_table("<!-- table: a -->\n\nText.\n", "a", TABLE).endswith(f"{new}\nText.\n")
    assert with_table("<!-- table: a -->\n", "a", TABLE) == f"<!-- table: a -->\n\n{new}"
    with pytest.raises(ValueError, match="table: c"):
        with_table(page, "c", TABLE)


def test_the_docs_have_a_filled_place_for_every_table(tmp_path):
    page = (Path(__file__).parents[2] / "docs/results/detection.md").read_text(encoding="utf-8")
    for name in Sections(Catalogue(tmp_path, tmp_path)).tables:
        assert page.count(f"<!-- table: {name} -->\n\n|") == 1


def test_a_step_runs_again_only_if_it_was_interrupted(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path).json("PGD 8/255", interrupted)
    assert Store(tmp_path).json("PGD 8/255", lambda: [1]) == [1]
    assert Store(tmp_path).json("PGD 8/255", interrupted) == [1]
