"""An upstream that freezes and dies, and a quarantine disk that fills up."""

import asyncio
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.mlserver.launch import mlserver
from benchmarks.operations.sidecar import seconds_until, sidecar
from benchmarks.operations.traffic import MODEL, Payload, RequestOutcome, at_rate, connect
from nccr.detector.tensors import Array

_RATE, _SECONDS, _DEADLINE = 100, 10, 2


def outcomes_text(outcomes: Sequence[RequestOutcome]) -> str:
    def median(code: str) -> float:
        return 1000 * float(
            np.median([outcome.seconds for outcome in outcomes if outcome.code == code])
        )

    counts = Counter(outcome.code for outcome in outcomes).most_common()
    return "; ".join(f"{count:,} {code} in {median(code):,.1f} ms" for code, count in counts)


async def upstream_failures(bundle: Path, model: bytes, x: Array) -> list[Sequence[str]]:
    """Rows of a table: the upstream's state, how requests ended, and the time to be answered."""
    table: list[Sequence[str]] = []
    with (
        mlserver({MODEL: model}) as first,
        sidecar(f"{MODEL}={bundle}", f"--upstream={first.address}") as served,
    ):
        async with connect(served.address) as client:

            async def send(number: int) -> RequestOutcome:
                return await client.send(Payload(x[number % len(x)][None]), timeout=_DEADLINE)

            async def note(state: str, *, expect_answers: bool) -> None:
                start = time.monotonic()
                while expect_answers and (await send(0)).code != "OK":
                    await asyncio.sleep(0.02)
                wait = f"{time.monotonic() - start:.2f} s" if expect_answers else ""
                outcomes = await at_rate(_RATE, _SECONDS, send)
                ready = "yes" if served.total("nccr_upstream_up") else "no"
                table.append(
                    [state, wait, outcomes_text(outcomes), ready, f"{served.memory_mb():.0f} MB"]
                )

            await note("Healthy", expect_answers=True)
            first.process.send_signal(signal.SIGSTOP)
            await note("Frozen", expect_answers=False)
            first.process.send_signal(signal.SIGCONT)
            await note("Thawed", expect_answers=True)
            first.process.kill()
            await note("Killed", expect_answers=False)
            with mlserver({MODEL: model}, int(first.address.rpartition(":")[2])):
                await note("Restarted", expect_answers=True)
    return table


def small_disk(folder: Path) -> list[str]:
    """A command that runs its arguments with 256 KiB at `folder`, in a namespace of their own."""
    script = 'mount -t tmpfs -o size=256k quarantine "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]


async def full_disk(bundle: Path, flagged: Array) -> tuple[list[RequestOutcome], int, int]:
    """How the requests ended, and the rows that were stored and dropped."""
    with tempfile.TemporaryDirectory() as name:
        options = (f"{MODEL}={bundle}", f"--quarantine={name}")
        with sidecar(*options, inside=small_disk(Path(name))) as served:
            async with connect(served.address) as client:
                outcomes = [await client.send(Payload(row[None])) for row in flagged]
            counter = "nccr_quarantine_rows_total"
            seconds_until(
                lambda: served.total(counter) == served.total("nccr_distinct_flagged_total")
            )
            stored, dropped = (int(served.total(counter, outcome=o)) for o in ("stored", "dropped"))
    return outcomes, stored, dropped
