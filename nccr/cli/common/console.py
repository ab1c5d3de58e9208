"""Results go to stdout; progress, warnings and errors to stderr. Users' text is never markup."""

import json
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...toolkit.progress import Progress

out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_SECONDS_PER_LINE = 20


def say(text: str = "") -> None:
    """Long lines are left to the terminal, so that commands and paths can be copied."""
    out.print(printable(text), soft_wrap=True)


def warn(message: str) -> None:
    _err.print(Text.assemble(("warning: ", "bold yellow"), printable(message)), soft_wrap=True)


def fail(message: str) -> None:
    _err.print(Text.assemble(("error: ", "bold red"), printable(message)), soft_wrap=True)


def printable(text: str) -> str:
    """A name from a model or a file must not reach the terminal as an escape sequence."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def print_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in facts:
        grid.add_row(name, printable(value))
    out.print(grid)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is a name; the rest are figures."""
    table = Table(columns[0], box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns[1:]:
        table.add_column(column, justify="right")
    for row in rows:
        table.add_row(*row)
    out.print(table)


def command_line(*arguments: str | Path) -> str:
    """An nccr command that works if pasted, even when its environment is not activated."""
    script = Path(sys.argv[0])
    program = ["nccr"]
    if script.name == "__main__.py":
        program = [sys.executable, "-m", "nccr"]
    elif shutil.which("nccr") != str(script):
        inside = script.is_relative_to(Path.cwd()) and script.parent != Path.cwd()
        program = [str(script.relative_to(Path.cwd())) if inside else sys.argv[0]]
    return shlex.join([*program, *map(str, arguments)])


@contextmanager
def progress_bars(minutes: float | None = None) -> Iterator[Progress]:
    """A bar for each stage on a terminal; elsewhere, a line as each starts and every 20 seconds.

    With a budget of `minutes`, the stage in hand says how much of it is left.
    """
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(bar_width=30),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[left]}"),
    )
    bars = progress.Progress(*columns, console=_err, disable=not _err.is_terminal)
    stages: dict[str, progress.TaskID] = {}
    start = last_line = time.monotonic()

    def time_left() -> str:
        if minutes is None:
            return ""
        seconds = round(60 * minutes - (time.monotonic() - start))
        return f"up to {timedelta(seconds=seconds)} left" if seconds > 0 else "over the budget"

    def update(stage: str, done: int, total: int) -> None:
        nonlocal last_line
        if stage not in stages:
            last_line = time.monotonic()
            stages[stage] = bars.add_task(stage, left="")
            if bars.disable:
                _err.print(f"{stage}..." + f" ({time_left()})" * bool(minutes), soft_wrap=True)
            else:
                bars.start()
        elif bars.disable and done < total and time.monotonic() > last_line + _SECONDS_PER_LINE:
            last_line = time.monotonic()
            _err.print(f"{stage}: {done / total:.0%}", soft_wrap=True)
        bars.update(stages[stage], completed=done, total=total, left=time_left() * (done < total))

    try:
        yield update
    finally:
        if stages and not bars.disable:
            bars.stop()
