"""Measure detection, and write the tables into docs/results/detection.md.

Every model, bundle, attack and score is cached, so an interrupted run goes on where it stopped.
A run uses one thread. To use more cores, start several runs with different tables.
"""

import torch

from benchmarks.detection.sections import Sections
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import fill_page

if __name__ == "__main__":
    torch.set_num_threads(1)
    fill_page(
        "docs/results/detection.md", __doc__, lambda *folders: Sections(Catalogue(*folders)).tables
    )
