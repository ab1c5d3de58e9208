"""`nccr review`."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..analysis.review.options import ReviewOptions
from ..detector.errors import InputError
from ..detector.runtime.options import RuntimeOptions
from .common.console import print_json, progress_bars, say
from .common.options import BundleArgument, JsonOption


def review(
    bundle: BundleArgument,
    quarantine: Annotated[
        Path, typer.Argument(metavar="QUARANTINE", help="The folder of nccr serve --quarantine.")
    ],
    options: ReviewOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Look at a sidecar's flagged rows in a browser, and mark them as attacks or as harmless."""
    from ..analysis.review.index import QuarantineIndex
    from ..analysis.review.pages import ReviewPages
    from ..analysis.review.server import ReviewServer
    from ..detector.detector import bundle_of, load_detector

    detector = load_detector(bundle, runtime)
    index = QuarantineIndex(quarantine, bundle.stem, bundle_of(detector))
    pages = ReviewPages(detector, bundle, index, options.classes)
    with progress_bars() as progress:
        found = index.refresh(progress)
    if found.unreadable and not found.entries:
        raise InputError(
            f"no row of {index.folder} can be read with {bundle}; give the bundle that flagged "
            f"them ({next(iter(found.unreadable.values()))})"
        )

    def ready(address: str) -> None:
        if json:
            print_json({"url": address, "rows": len(found.entries)}, indent=None)
        else:
            say(f"{len(found.entries):,} flagged rows are in {index.folder}. Open this address:")
            say(f"\n  {address}\n\nIt shows your users' data to whoever has it. Ctrl-C ends it.")

    with suppress(KeyboardInterrupt):
        asyncio.run(ReviewServer(pages).run(options.port, ready))
