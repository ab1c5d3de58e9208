"""Time nccr beside its peers, and write the tables of docs/results/performance.md.

Each server gets one thread for its model, and the load another core, so run nothing beside it.
With `--device cuda` the tables are only printed, and MLServer, which has no GPU, is left out.
"""

import argparse
from pathlib import Path

import torch

from benchmarks.speed.sections import SpeedTables
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Tables, fill_page

if __name__ == "__main__":
    torch.set_num_threads(1)
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--device", default="cpu", help="as nccr takes it")
    device = options.parse_known_args()[0].device

    def tables(material: Path, cache: Path) -> Tables:
        return SpeedTables(Catalogue(material, cache), device).tables

    fill_page(
        "docs/results/performance.md", __doc__, tables, options=options, write=device == "cpu"
    )
