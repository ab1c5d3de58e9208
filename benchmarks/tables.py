"""Make a benchmark's tables from the command line, and write them into its page."""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from benchmarks.store import locked
from nccr.detector.files import atomic_write

Table = list[Sequence[str]]
"""A table's rows of cells. The first row is the heading."""
Tables = Mapping[str, Callable[[], Table]]
"""A function that measures each table, under the name in its page's `<!-- table: NAME -->`."""

_ROOT = Path(__file__).parents[1]


def markdown(table: Table) -> str:
    """The table as Markdown, ending in a newline."""
    heading, *rows = (f"| {' | '.join(row)} |\n" for row in table)
    return "".join([heading, "|---" * len(table[0]) + "|\n", *rows])


def with_table(page: str, name: str, table: Table) -> str:
    """The page with this table after its marker, in place of the one that was there."""
    marker = f"<!-- table: {name} -->\n\n"
    place = re.escape(marker) + r"(\|.*\n)*\n?"
    ended = page.rstrip("\n") + "\n\n"  # The marker may be the last line.
    rewritten, count = re.subn(place, lambda _: f"{marker}{markdown(table)}\n", ended)
    if count != 1:
        raise ValueError(
            f"the page must have the line {marker.strip()} once, and has it {count} times"
        )
    return rewritten.rstrip("\n") + "\n"


def fill_page(
    page: str,
    description: str,
    tables_of: Callable[[Path, Path], Tables],
    *,
    options: argparse.ArgumentParser | None = None,
    write: bool = True,
) -> None:
    """Run a benchmark's command line: measure the named tables, and write them into `page`.

    `tables_of` is given the folder of models and data, and then the cache folder. `options` holds
    any further arguments that the caller has already read, so that `--help` lists them too. Without
    `write`, the tables are only printed.
    """
    parser = argparse.ArgumentParser(description=description, parents=[options] if options else [])
    parser.add_argument("material", type=Path, help="the folder that holds data/ and models/")
    parser.add_argument("tables", nargs="*", help="the tables to make; all if none is named")
    parser.add_argument("--cache", type=Path, default=_ROOT / "benchmarks" / "cache")
    parser.add_argument("--page", type=Path, default=_ROOT / page)
    arguments = parser.parse_args()
    tables = tables_of(arguments.material, arguments.cache)
    if not (arguments.material / "data").is_dir():
        parser.error(f"{arguments.material} has no data folder; see docs/results/README.md")
    if unknown := set(arguments.tables) - tables.keys():
        parser.error(f"there is no table {min(unknown)}; choose from {', '.join(tables)}")

    for name in arguments.tables or tables:
        table = tables[name]()
        print(markdown(table), flush=True)
        if not write:
            continue
        with locked(arguments.cache / ".page.lock"):
            text = with_table(arguments.page.read_text(encoding="utf-8"), name, table)
            with atomic_write(arguments.page) as file:
                file.write(text.encode())
