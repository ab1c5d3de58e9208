"""Put the papers' claims to the test, and write the tables of docs/results/studies.md.

Each study keeps its folder in the cache, with its page. Data sets can run side by side: name one
with --only in each of several processes, and then run without it to write the tables.
"""

import argparse
import warnings
from pathlib import Path

import torch

from benchmarks.studies.claims import Claims
from benchmarks.studies.experiments import SETS, Experiments
from benchmarks.tables import Tables, fill_page

if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--only", choices=SETS, help="one data set; its tables are only printed")
    only = options.parse_known_args()[0].only

    def tables(material: Path, cache: Path) -> Tables:
        sets = [Experiments(name, material, cache) for name in SETS if only in (None, name)]
        if only:
            return Claims(sets).tables
        from benchmarks.studies.peers import Peers  # two first imports of ART at once would fail

        return {**Claims(sets).tables, **Peers(sets[0]).tables}

    fill_page("docs/results/studies.md", __doc__, tables, options=options, write=not only)
