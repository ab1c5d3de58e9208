"""`nccr check`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError
from ..detector.files import atomic_write
from ._console import print_json, progress_bars, say, warn
from ._options import (
    DATA_FORMS,
    BundleArgument,
    DeviceOption,
    JsonOption,
    ThreadsOption,
    require_target,
)
from ._report import print_warnings

_BREAK_EVEN = 0.5
"""A row costs a fast bundle one pass or three, and a plain one two."""


def check(
    bundle: BundleArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", help=f"Rows to judge: {DATA_FORMS}.")],
    verdicts: Annotated[
        Path | None, typer.Option("-o", metavar="CSV", help="Write each row's verdict here.")
    ] = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Judge each row of the data, and count what is flagged."""
    from .. import load
    from ..detector.bundle.archive import is_archive
    from ..detector.detector import bundle_of
    from ..training.checking import check_all, open_for

    if verdicts:
        require_target(verdicts, bundle, data)
        if verdicts.exists() and is_archive(verdicts):
            raise InputError(f"-o {verdicts} would overwrite a bundle or data; name a CSV file")
    detector = load(bundle, device=device, threads=threads)
    dataset = open_for(detector, data)
    with atomic_write(verdicts) if verdicts else nullcontext() as file, progress_bars() as progress:
        tally = check_all(detector, dataset, file, progress)

    rows, flagged = tally.rows, tally.reasons.total()
    if json:
        counts = {"rows": rows, "flagged": flagged, "fpr": detector.fpr, "reasons": tally.reasons}
        print_json(counts | {"second_passes": tally.second_passes, "skipped": dataset.skipped})
    else:
        say(
            f"Flagged {flagged:,} of {rows:,} rows ({flagged / rows:.1%}); "
            f"clean data would give about {100 * detector.fpr:g}%."
        )
        for reason, count in tally.reasons.most_common():
            say(f"  {reason}: {count:,}")
        if bundle_of(detector).scorer.screen:
            share = tally.second_passes / rows
            dear = " At that share a plain bundle is quicker." * (share > _BREAK_EVEN)
            say(f"This is a fast bundle, and {share:.1%} of the rows got the second pass.{dear}")
        if dataset.skipped:
            say(f"Files left out, and not judged: {len(dataset.skipped):,}.")
        if verdicts:
            say(f"Wrote {verdicts}.")
    print_warnings(detector.report, about=str(bundle))
    for note in dataset.warnings():
        warn(note)
    if flagged > rows / 2 and not dataset.is_quarantine:
        ranges = bundle_of(detector).scorer.gate.compare(tally.lowest, tally.highest)
        warn(
            "Most rows were flagged. If they should be clean, check that they are of the same kind "
            f"as at fit, and prepared in the same way ({ranges})."
        )
