"""`nccr check`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ..detector.files import atomic_write
from ..detector.outputs import require_target
from ..detector.runtime.options import RuntimeOptions
from ..toolkit.data.splits import Selection
from ..toolkit.lists import first_few
from ..toolkit.shares import FEWEST_FOR_A_SHARE
from .common.console import print_json, progress_bars, say, warn
from .common.options import BundleArgument, JsonOption, data_argument
from .common.report import print_warnings
from .common.status import INCONCLUSIVE, Finding

_BREAK_EVEN = 0.5
"""A row costs a fast bundle one pass or three, and a plain one two."""


def check(
    bundle: BundleArgument,
    data: Annotated[Path, data_argument("Rows to judge")],
    *,
    verdicts: Annotated[
        Path | None, typer.Option("-o", metavar="CSV", help="Write each row's verdict here.")
    ] = None,
    selection: Selection,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Judge each row of the data, and count what is flagged.

    The exit status is 4 if some files could not be judged.
    """
    from ..analysis.checking import VERDICTS, check_all
    from ..detector.detector import bundle_of, load_detector
    from ..toolkit.data.opening import open_for_bundle

    if verdicts:
        require_target(verdicts, VERDICTS, bundle, data)
    detector = load_detector(bundle, runtime)
    dataset = open_for_bundle(detector, data, selection)
    with atomic_write(verdicts) if verdicts else nullcontext() as file, progress_bars() as progress:
        tally = check_all(detector, dataset, file, progress)

    rows, flagged = tally.rows, tally.reasons.total()
    if json:
        counts = {"rows": rows, "flagged": flagged, "fpr": detector.fpr, "reasons": tally.reasons}
        counts |= {"second_passes": tally.second_passes, "unscored": len(dataset.lost)}
        counts |= {"columns": tally.columns}
        print_json(counts | {"skipped": dataset.skipped, "notes": dataset.notes})
    else:
        for note in dataset.notes:
            say(note)
        if dataset.resizes:
            say(f"The pictures were resized first, as at fit: {dataset.description}.")
        percent = f" ({flagged / rows:.1%})" * (rows >= FEWEST_FOR_A_SHARE)
        say(
            f"Flagged {flagged:,} of {rows:,} rows{percent}; "
            f"clean data would give about {100 * detector.fpr:g}%."
        )
        for reason, count in tally.reasons.most_common():
            say(f"  {reason}: {count:,}")
        if named := [f"{name} ({count:,})" for name, count in tally.columns.most_common()]:
            say(f"The columns behind most flags: {first_few(named, 6)}.")
        if bundle_of(detector).scorer.screen:
            share = tally.second_passes / rows
            dear = " At that share a plain bundle is quicker." * (share > _BREAK_EVEN)
            say(f"This is a fast bundle, and {share:.1%} of the rows got the second pass.{dear}")
        if dataset.lost:
            listed = " The CSV has them as flagged, with the reason unscored." * bool(verdicts)
            say(f"Files left out, and not judged: {len(dataset.lost):,}.{listed}")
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
    if dataset.lost:
        raise Finding(INCONCLUSIVE)
