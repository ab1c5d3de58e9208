"""`nccr check`."""

import csv
import io
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..detector.errors import InputError
from ..detector.files import atomic_write
from ._console import print_json, progress_bars, say, warn
from ._options import BundleArgument, DeviceOption, JsonOption, require_target
from ._report import print_warnings

if TYPE_CHECKING:
    from ..detector.result import Result

_ROWS_PER_STEP = 256


def check(
    bundle: BundleArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Rows to judge: .npz (x) or .npy.")],
    verdicts: Annotated[
        Path | None, typer.Option("-o", metavar="CSV", help="Write each row's verdict here.")
    ] = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Judge each row of a file, and count what is flagged."""
    from .. import load
    from ..detector.bundle.archive import is_archive
    from ..detector.detector import bundle_of
    from ..training.data.dataset import load_rows

    if verdicts:
        require_target(verdicts, bundle, data)
        if verdicts.exists() and is_archive(verdicts):
            raise InputError(f"-o {verdicts} would overwrite a bundle or data; name a CSV file")
    detector = load(bundle, device=device)
    x, _ = load_rows(data, bundle_of(detector).probe.anatomy.input)
    reasons: Counter[str] = Counter()
    with atomic_write(verdicts) if verdicts else nullcontext() as file, progress_bars() as progress:
        for start in range(0, len(x), _ROWS_PER_STEP):
            result = detector.check(x[start : start + _ROWS_PER_STEP])
            reasons.update(result.reason[result.flagged].tolist())
            if file:
                file.write(_csv_lines(result, start))
            progress("Checking rows", start + len(result), len(x))

    flagged = reasons.total()
    if json:
        print_json({"rows": len(x), "flagged": flagged, "fpr": detector.fpr, "reasons": reasons})
    else:
        say(
            f"Flagged {flagged:,} of {len(x):,} rows ({flagged / len(x):.1%}); "
            f"clean data would give about {100 * detector.fpr:g}%."
        )
        for reason, count in reasons.most_common():
            say(f"  {reason}: {count:,}")
        if verdicts:
            say(f"Wrote {verdicts}.")
    print_warnings(detector.report, about=str(bundle))
    if flagged > len(x) / 2:
        warn(
            "Most rows were flagged. If they should be clean, check their preprocessing: "
            f"{bundle_of(detector).scorer.gate.compare(x)}."
        )


def _csv_lines(result: "Result", first_id: int) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if first_id == 0:
        writer.writerow(["id", "prediction", "flagged", "reason", "p_value"])
    columns = (result.prediction, result.flagged.astype(int), result.reason, result.p_value)
    ids = range(first_id, first_id + len(result))
    writer.writerows(zip(ids, *(column.tolist() for column in columns), strict=True))
    return text.getvalue().encode()
