"""The tables of docs/results/operations.md on load and failures."""

import asyncio
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import nccr
from benchmarks.detection.bundles import fitted
from benchmarks.mlserver.launch import mlserver
from benchmarks.operations.burst import burst
from benchmarks.operations.failures import full_disk, outcomes_text, upstream_failures
from benchmarks.operations.lifecycle import drain, reloads
from benchmarks.operations.overload import overload
from benchmarks.operations.sidecar import sidecar
from benchmarks.operations.soak import SECOND_MODEL, soak
from benchmarks.operations.traffic import MODEL, RequestOutcome, at_rate, connect, request
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue, Subject
from benchmarks.tables import Table
from nccr.detector.tensors import Array


def bundle_path(subject: Subject, cache: Path) -> Path:
    store = Store(cache / subject.name)
    fitted(subject, store)
    return store.path("seed 0.nccr")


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
        columns = {
            "The defaults": (16, []),
            "`--on-error closed`": (16, ["--on-error=closed"]),
            "And `--scoring-deadline 1`": (16, ["--on-error=closed", "--scoring-deadline=1"]),
            "The defaults, one row a request": (1, []),
        }
        cells = []
        for rows, options in columns.values():
            with sidecar(f"{MODEL}={self._bundle}", *options) as served:
                run = asyncio.run(overload(served, self._x[:rows], seconds=60))
            scored, refused = sum(outcome.scored for outcome in run.outcomes), "RESOURCE_EXHAUSTED"
            others = [
                f"{n:,} {code}" for code, n in run.codes.items() if code not in ("OK", refused)
            ]
            thirds = np.array_split(run.memory_mb, 3)
            cells.append(
                {
                    "Requests a second: it can score; it was sent": (
                        f"{run.capacity:.0f}; {run.offered:.0f}"
                    ),
                    "Answered with a verdict": f"{scored:,}",
                    "Answered unscored": f"{run.codes['OK'] - scored:,}",
                    "RESOURCE_EXHAUSTED": f"{run.codes[refused]:,}",
                    "Any other end": ", ".join(others) or "0",
                    "A refusal takes, p50; p99": (
                        f"{1000 * run.quantile(refused, 0.5):.1f}; "
                        f"{1000 * run.quantile(refused, 0.99):.0f} ms"
                    ),
                    "An answer takes, p50": f"{run.quantile('OK', 0.5):.1f} s",
                    "Probes: sent; failed over gRPC; over HTTP": "; ".join(
                        str(run.probes[key]) for key in ("sent", "gRPC failed", "/livez failed")
                    ),
                    "Memory: idle; most in each third of the run": (
                        f"{run.idle_mb:.0f}; {', '.join(f'{s.max():.0f}' for s in thirds)} MB"
                    ),
                    "Back to normal after": f"{run.recovery_seconds:.1f} s",
                }
            )
        return [["", *columns], *([name, *(cell[name] for cell in cells)] for name in cells[0])]

    def _soak(self) -> Table:
        lenet = self._catalogue.lenet()
        path = bundle_path(lenet, self._catalogue.cache)
        with tempfile.TemporaryDirectory() as folder:
            options = (f"--quarantine={folder}", "--quarantine-mib=1")
            with sidecar(f"{MODEL}={path}", f"{SECOND_MODEL}={path}", *options) as served:
                detector = nccr.load(path, device="cpu", threads=1)
                found = asyncio.run(soak(served, detector, lenet.judged[0], requests=300_000))
        print(found.kinds, *found.wrong[:10], sep="\n")
        last = max(found.levels)
        return [
            ["Requests so far", "Memory", "Open files", "Threads", "Rows checked", "Wrong ends"],
            *(
                [f"{done:,}", f"{memory:.1f} MB", str(files), str(threads)]
                + ([f"{found.checked_rows:,}", str(len(found.wrong))] if done == last else ["", ""])
                for done, (memory, files, threads) in found.levels.items()
            ),
        ]

    def _lifecycle(self) -> Table:
        drains = []
        for _ in range(10):
            with sidecar(f"{MODEL}={self._bundle}") as served:
                drains.append(asyncio.run(drain(served, self._x[:8], clients=64)))
        stopped = (
            f"{sum(run.answered_after for run in drains)} answers came after the signal. It took "
            f"at most {max(run.seconds for run in drains):.1f} s, and gave status "
            f"{', '.join(map(str, {run.status for run in drains}))}"
        )
        with tempfile.TemporaryDirectory() as folder:
            live, bad = Path(shutil.copy(self._bundle, folder)), Path(folder, "bad")
            bad.write_bytes(live.read_bytes()[:-1000])
            other = bundle_path(self._catalogue.backdoored("BadNets"), self._catalogue.cache)
            with sidecar(f"{MODEL}={live}", "--reload-interval=0.1") as served:
                versions = [other, self._bundle, bad]
                run = asyncio.run(reloads(served, live, versions, self._x[:1], changes=90))
        thirds = ", ".join(f"{max(third):.0f}" for third in np.array_split(run.memory_mb, 3))
        reloaded = (
            f"{sum(not outcome.scored for outcome in run.outcomes)} unscored. The slowest took "
            f"{_slowest(run.outcomes)}, against {_slowest(run.calm)} before. Most memory in each "
            f"third: {thirds} MB"
        )
        outcomes, stored, dropped = asyncio.run(full_disk(self._bundle, self._x[:1000] * 255))
        with sidecar(f"{MODEL}={self._bundle}", "--max-message-mib=16") as served:
            idle = served.memory_mb()
            large, peak = asyncio.run(burst(served, self._x[:1300], clients=200))
        return [
            ["Event", "Requests, with their median time", "Also"],
            [
                "SIGTERM under 64 clients, 10 times",
                outcomes_text([e for d in drains for e in d.outcomes]),
                stopped,
            ],
            [
                "90 changes of the bundle under 8 clients, a third to a damaged file",
                outcomes_text(run.outcomes),
                reloaded,
            ],
            [
                "200 clients send 16 MB at once, with `--max-message-mib 16`",
                outcomes_text(large),
                f"Memory went from {idle:.0f} MB to at most {peak:.0f}",
            ],
            [
                "Flagged rows, with a 256 KiB quarantine disk",
                outcomes_text(outcomes),
                f"{stored} stored, {dropped} counted as dropped",
            ],
        ]

    def _upstream(self) -> Table:
        model = self._resnet.model.read_bytes()
        rows = asyncio.run(upstream_failures(self._bundle, model, self._x))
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
                    times.setdefault(way, []).extend(asyncio.run(_one_by_one(address, rows)))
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


async def _one_by_one(address: str, x: Array) -> list[RequestOutcome]:
    async with connect(address) as client:
        await client.send(request(x[:1]))
        outcomes = await at_rate(50, len(x) / 50, lambda row: client.send(request(x[row][None])))
    assert all(outcome.code == "OK" for outcome in outcomes)
    return outcomes


def _slowest(outcomes: Sequence[RequestOutcome]) -> str:
    return f"{1000 * max(outcome.seconds for outcome in outcomes):.0f} ms"
