"""Measure the sidecar under load, failures and attacks, for docs/results/operations.md.

The sidecar gets one core and the load another, so run nothing else beside it.
"""

from pathlib import Path

import torch

from benchmarks.operations.attack_sections import AttackSections
from benchmarks.operations.load_sections import LoadSections
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Tables, fill_page


def _tables(material: Path, cache: Path) -> Tables:
    catalogue = Catalogue(material, cache)
    return {**LoadSections(catalogue).tables, **AttackSections(catalogue).tables}


if __name__ == "__main__":
    torch.set_num_threads(1)
    fill_page("docs/results/operations.md", __doc__, _tables)
