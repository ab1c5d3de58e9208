"""The tables of docs/results/operations.md on load and failures."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
import uvloop

import nccr
from benchmarks.detection.bundles import bundle_path, fast_path
from benchmarks.mlserver.launch import mlserver
from benchmarks.operations.burst import burst
from benchmarks.operations.failures import full_disk, outcomes_text, upstream_failures
from benchmarks.operations.lifecycle import drain, reloads
from benchmarks.operations.overload import OverloadResult, overload
from benchmarks.operations.sidecar import sidecar
from benchmarks.operations.soak import SECOND_MODEL, soak
from benchmarks.operations.traffic import MODEL, Payload, RequestOutcome, at_rate, connect
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Table
from nccr.detector.tensors import Array

_WORKERS = (1, 2)


class LoadSections:
    """The builders of the tables on load and failures, by the name of each table."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._resnet = catalogue, catalogue.resnet()
        self._x = self._resnet.judged[0]
        self.tables = {
            "overload": self._overload,
            "soak": self._soak,
            "lifecycle": self._lifecycle,
            "upstream": self._upstream,
            "latency": self._latency,
        }

    @property
    def _bundle(self) -> Path:
        return bundle_path(self._resnet, self._catalogue.cache)

    def _overload(self) -> Table:
        closed = ["--on-error=closed", "--scoring-deadline=1"]
        settings: list[tuple[str, int, float, list[str]]] = [
            ("The defaults", 16, 10, []),
            ("`--on-error closed --scoring-deadline 1`", 16, 10, closed),
            ("The same, `--workers 2`", 16, 10, [*closed, "--workers=2"]),
            ("The defaults", 1, 5, []),
            ("`--on-error closed --scoring-deadline 1`", 1, 5, closed),
            ("The same", 1, 10, closed),
        ]
        table: Table = [
            [
                *("Protocol", "Rows", "Options", "Requests a second: it can score; it was sent"),
                *("Scored; answered unscored; refused", "Any other end", "Uncounted"),
                *("A refusal, p50; p99", "An answer, p50", "Health checks: sent; failed"),
                *("Memory: idle; most in each third", "Back to normal after"),
            ]
        ]
        for (options, rows, factor, flags), protocol in product(settings, ("gRPC", "HTTP")):
            with sidecar(f"{MODEL}={self._bundle}", "--http-port=0", *flags) as served:
                address = served.address if protocol == "gRPC" else served.url
                run = uvloop.run(
                    overload(served, address, self._x[:rows], seconds=20, factor=factor)
                )
            table.append([protocol, str(rows), options, *_overload_cells(run)])
        return table

    def _soak(self) -> Table:
        lenet = self._catalogue.lenet()
        path = bundle_path(lenet, self._catalogue.cache)
        detector = nccr.load(path, device="cpu", threads=1)
        table: Table = [
            ["Workers", "Rows checked", "Wrong ends", "Memory, MB", "Open files", "Threads"]
        ]
        for workers in _WORKERS:
            with tempfile.TemporaryDirectory() as folder:
                options = (*_both(workers), f"--quarantine={folder}", "--quarantine-mib=1")
                with sidecar(f"{MODEL}={path}", f"{SECOND_MODEL}={path}", *options) as served:
                    found = uvloop.run(soak(served, detector, lenet.judged[0], requests=200_000))
            print(found.kinds, *found.wrong[:10], sep="\n")
            levels = (
                ", ".join(f"{v:.0f}" for v in each)
                for each in zip(*found.levels.values(), strict=True)
            )
            table.append([str(workers), f"{found.checked_rows:,}", str(len(found.wrong)), *levels])
        return table

    def _lifecycle(self) -> Table:
        table: Table = [["Event", "Workers", "Requests, with their median time", "Also"]]
        events = {
            "SIGTERM under 64 clients, 10 times": self._stops,
            "45 changes of the bundle under 8 clients, a third to a damaged file": self._reloads,
            "200 clients send 16 MB at once, with `--max-message-mib 16`": self._burst,
        }
        for (event, run), workers in product(events.items(), _WORKERS):
            table.append([event, str(workers), *run(_both(workers))])
        outcomes, stored, dropped = uvloop.run(full_disk(self._bundle, self._x[:1000] * 255))
        kept = f"{stored} stored, {dropped} counted as dropped"
        return [
            *table,
            ["Flagged rows, with a 256 KiB quarantine disk", "1", outcomes_text(outcomes), kept],
        ]

    def _stops(self, options: Sequence[str]) -> tuple[str, str]:
        drains = []
        for _ in range(10):
            with sidecar(f"{MODEL}={self._bundle}", *options) as served:
                drains.append(uvloop.run(drain(served, self._x[:4], clients=64)))
        return outcomes_text([outcome for run in drains for outcome in run.outcomes]), (
            f"{sum(run.answered_after for run in drains)} answers came after the signal. It took "
            f"at most {max(run.seconds for run in drains):.1f} s, and gave status "
            f"{', '.join(map(str, {run.status for run in drains}))}"
        )

    def _reloads(self, options: Sequence[str]) -> tuple[str, str]:
        with tempfile.TemporaryDirectory() as folder:
            live, bad = Path(shutil.copy(self._bundle, folder)), Path(folder, "bad")
            bad.write_bytes(live.read_bytes()[:-1000])
            other = fast_path(self._resnet, Store(self._bundle.parent))
            with sidecar(f"{MODEL}={live}", "--reload-interval=0.1", *options) as served:
                versions = [other, self._bundle, bad]
                run = uvloop.run(reloads(served, live, versions, self._x[:1], changes=45))
        thirds = ", ".join(f"{max(third):.0f}" for third in np.array_split(run.memory_mb, 3))
        return outcomes_text(run.outcomes), (
            f"{sum(not outcome.scored for outcome in run.outcomes)} unscored. The slowest took "
            f"{_slowest(run.outcomes)}, against {_slowest(run.calm)} before. Most memory in each "
            f"third: {thirds} MB"
        )

    def _burst(self, options: Sequence[str]) -> tuple[str, str]:
        with sidecar(f"{MODEL}={self._bundle}", "--max-message-mib=16", *options) as served:
            idle = served.memory_mb()
            outcomes, peak = uvloop.run(burst(served, self._x[:1300], clients=200))
        return outcomes_text(outcomes), f"Memory went from {idle:.0f} MB to at most {peak:.0f}"

    def _upstream(self) -> Table:
        model = self._resnet.model.read_bytes()
        rows = uvloop.run(upstream_failures(self._bundle, model, self._x))
        heading = [
            "MLServer is",
            "First answer after",
            "Then, with the median time",
            "Ready",
            "Memory",
        ]
        return [heading, *rows]

    def _latency(self) -> Table:
        ways = {
            "Through the sidecar": [],
            "With `--no-probing`": ["--no-probing"],
            "With `--sample 0.1`": ["--sample=0.1"],
            "With `--scoring after`": ["--scoring=after"],
        }
        times: dict[str, list[RequestOutcome]] = {}
        with mlserver({MODEL: self._resnet.model.read_bytes()}) as server, ExitStack() as stack:
            base = (f"{MODEL}={self._bundle}", f"--upstream={server.address}")
            addresses = {"MLServer itself": server.address} | {
                way: stack.enter_context(sidecar(*base, *options)).address
                for way, options in ways.items()
            }
            for rows in np.array_split(self._x[:1000], 10):
                for way, address in addresses.items():
                    times.setdefault(way, []).extend(uvloop.run(_one_by_one(address, rows)))
        figures = {
            w: np.quantile([e.seconds for e in outcomes], [0.5, 0.99])
            for w, outcomes in times.items()
        }
        direct = figures["MLServer itself"][0]
        return [
            ["", "p50", "p99", "p50 against MLServer's"],
            *(
                [way, f"{1000 * p50:.1f} ms", f"{1000 * p99:.1f} ms", f"{p50 / direct:.2f}"]
                for way, (p50, p99) in figures.items()
            ),
        ]


def _both(workers: int) -> list[str]:
    """The options under which half of the clients use each protocol."""
    return ["--http-port=0", f"--workers={workers}"]


def _overload_cells(run: OverloadResult) -> list[str]:
    scored, refused = sum(outcome.scored for outcome in run.outcomes), "RESOURCE_EXHAUSTED"
    others = [f"{n:,} {code}" for code, n in run.codes.items() if code not in ("OK", refused)]
    thirds = ", ".join(f"{third.max():.0f}" for third in np.array_split(run.memory_mb, 3))
    return [
        f"{run.capacity:,.0f}; {run.offered:,.0f}",
        f"{scored:,}; {run.codes['OK'] - scored:,}; {run.codes[refused]:,}",
        ", ".join(others) or "0",
        f"{run.uncounted:,}",
        f"{1000 * run.quantile(refused, 0.5):.1f}; {1000 * run.quantile(refused, 0.99):.0f} ms",
        f"{run.quantile('OK', 0.5):.1f} s",
        f"{run.probes['sent']}; {run.probes['failed']}",
        f"{run.idle_mb:.0f}; {thirds} MB",
        f"{run.recovery_seconds:.1f} s",
    ]


async def _one_by_one(address: str, x: Array) -> list[RequestOutcome]:
    async with connect(address) as client:
        await client.send(Payload(x[:1]))
        outcomes = await at_rate(50, len(x) / 50, lambda row: client.send(Payload(x[row][None])))
    assert all(outcome.code == "OK" for outcome in outcomes)
    return outcomes


def _slowest(outcomes: Sequence[RequestOutcome]) -> str:
    return f"{1000 * max(outcome.seconds for outcome in outcomes):.0f} ms"
