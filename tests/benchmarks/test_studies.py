from pathlib import Path

from benchmarks.studies.claims import Claims
from benchmarks.studies.experiments import SETS, Experiments
from benchmarks.studies.peers import Peers


def test_the_docs_have_a_filled_place_for_every_table(tmp_path):
    page = (Path(__file__).parents[2] / "docs/results/studies.md").read_text(encoding="utf-8")
    sets = [Experiments(name, tmp_path, tmp_path) for name in SETS]
    for name in (*Claims(sets).tables, *Peers(sets[0]).tables):
        assert page.count(f"<!-- table: {name} -->\n\n|") == 1
