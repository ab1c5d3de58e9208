"""Measure detection, and write the tables into docs/detection.md.

Every model, bundle, attack and score is cached, so an interrupted run goes on where it stopped.
A run uses one thread. To use more cores, start several runs with different tables.
"""

import argparse
import re
from pathlib import Path

import torch

from benchmarks.detection.sections import Sections, Table
from benchmarks.detection.store import locked
from benchmarks.subjects.catalogue import Catalogue
from nccr.detector.files import atomic_write

_ROOT = Path(__file__).parents[2]


def markdown(table: Table) -> str:
    heading, *rows = (f"| {' | '.join(row)} |\n" for row in table)
    return "".join([heading, "|---" * len(table[0]) + "|\n", *rows])


def with_table(page: str, name: str, table: Table) -> str:
    """The page with this table after its marker, in place of the one that was there."""
    marker = f"<!-- table: {name} -->\n\n"
    place = re.escape(marker) + r"(\|.*\n)*"
    rewritten, count = re.subn(place, lambda _: marker + markdown(table), page)
    if count != 1:
        raise ValueError(
            f"the page must have the line {marker.strip()} once, and has it {count} times"
        )
    return rewritten


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="the folder that holds data/ and models/")
    parser.add_argument("tables", nargs="*", help="the tables to make; all if none is named")
    parser.add_argument("--cache", type=Path, default=_ROOT / "benchmarks" / "cache")
    parser.add_argument("--page", type=Path, default=_ROOT / "docs" / "detection.md")
    arguments = parser.parse_args()
    tables = Sections(Catalogue(arguments.material, arguments.cache)).tables
    if not (arguments.material / "data").is_dir():
        parser.error(f"{arguments.material} has no data folder; see docs/detection.md")
    if unknown := set(arguments.tables) - tables.keys():
        parser.error(f"there is no table {min(unknown)}; choose from {', '.join(tables)}")

    torch.set_num_threads(1)
    for name in arguments.tables or tables:
        table = tables[name]()
        print(markdown(table), flush=True)
        with locked(arguments.cache / ".page.lock"):
            page = with_table(arguments.page.read_text(encoding="utf-8"), name, table)
            with atomic_write(arguments.page) as file:
                file.write(page.encode())


if __name__ == "__main__":
    main()
