"""Measure real-size models, and write the tables into docs/results/photographs.md.

Every model, bundle, attack and verdict is cached, so an interrupted run goes on where it stopped.
It needs `pip install transformers`, and uses as many threads as OMP_NUM_THREADS says.
"""

from pathlib import Path

from benchmarks.photographs.sections import PhotoSections
from benchmarks.photographs.subjects import PhotoCatalogue
from benchmarks.tables import Tables, fill_page


def _tables(material: Path, cache: Path) -> Tables:
    return PhotoSections(PhotoCatalogue(material / "data", cache / "photographs")).tables


if __name__ == "__main__":
    fill_page("docs/results/photographs.md", __doc__, _tables)
