"""The tables of docs/results/performance.md."""

from functools import cached_property
from itertools import cycle

import numpy as np

from benchmarks.operations.traffic import Payload
from benchmarks.speed import commands, link
from benchmarks.speed.in_process import BARE, CHECK, CHECK_TWICE, seconds_for_each_call
from benchmarks.speed.models import RESNET_20, Timed, small, timed_models
from benchmarks.speed.serving import (
    IDLE,
    MLSERVER,
    SIDECAR,
    TWO_PASSES,
    Load,
    added_seconds,
    cores_used,
    in_rounds,
    loads,
    servers,
    with_workers,
)
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Table
from nccr.detector.tensors import Array

_ROWS, _CLIENTS = (1, 32), (1, 8, 64)
_REQUESTS_FOR_P99 = 100

_Served = tuple[dict[tuple[int, int], dict[str, Load]], dict[str, float]]


class SpeedTables:
    def __init__(self, catalogue: Catalogue, device: str) -> None:
        self._catalogue, self._device = catalogue, device
        self.tables = {
            "check": self._check,
            "serving": self._serving,
            "overhead": self._overhead,
            "http": self._http,
            "resources": self._resources,
            "link": self._link,
            "memory": self._memory,
            "commands": self._commands,
        }

    @cached_property
    def _models(self) -> list[Timed]:
        return list(timed_models(self._catalogue))

    @cached_property
    def _calls(self) -> dict[tuple[str, int], dict[str, Array]]:
        return {
            (timed.name, rows): seconds_for_each_call(timed, rows, self._device)
            for timed in self._models
            for rows in _ROWS
        }

    @cached_property
    def _served(self) -> dict[str, _Served]:
        """For each model, the loads and each server's peak memory."""
        found = {}
        for timed in self._models:
            with servers(timed, self._device) as running:
                measured = loads(timed, running, _ROWS, _CLIENTS)
                found[timed.name] = measured, {name: s.peak_mb for name, s in running.items()}
        return found

    @property
    def _server_names(self) -> list[str]:
        return list(next(iter(self._served.values()))[1])

    def _check(self) -> Table:
        _, *others = next(iter(self._calls.values()))
        table: Table = [["Model", "Rows", BARE, *others]]
        for (model, rows), times in self._calls.items():
            bare = times[BARE].mean()
            ratios = (f"{times[name].mean() / bare:.2f}" for name in others)
            table.append([model, str(rows), f"{_short(1000 * bare)} ms", *ratios])
        return table

    def _serving(self) -> Table:
        return [
            ["Model", "Rows", "Clients", *self._server_names],
            *(
                [model, str(rows), str(clients), *(_cell(cell.get(r)) for r in self._server_names)]
                for model, (measured, _) in self._served.items()
                for (rows, clients), cell in measured.items()
            ),
        ]

    def _overhead(self) -> Table:
        inner = {MLSERVER: BARE, TWO_PASSES: CHECK_TWICE, SIDECAR: CHECK}
        shown = [name for name in inner if name in self._server_names]
        table: Table = [["Model", "An empty round trip", *shown]]
        for timed in self._models[:2]:  # ResNet-50's own time wanders by more than a server adds.
            with servers(timed, self._device) as running:
                added = added_seconds(
                    timed, running, {name: inner[name] for name in shown}, self._device
                )
            empty = added[IDLE]
            cells = (f"{1000 * added[n]:.2f} ms: **{added[n] / empty:.1f}**" for n in shown)
            table.append([timed.name, f"{1000 * empty:.2f} ms", *cells])
        return table

    def _http(self) -> Table:
        table: Table = [["Model", "Clients", "MLServer, JSON", "Sidecar, JSON", "Sidecar, binary"]]
        for timed in self._models[:2]:
            listed, binary = (
                [Payload(x, name=timed.input, as_json=as_json) for x in timed.batches(1)[:500]]
                for as_json in (True, False)
            )
            with servers(timed, self._device) as running:
                ways = (MLSERVER, listed), (SIDECAR, listed), (SIDECAR, binary)
                turns = {str(n): (running[at].url, cycle(p)) for n, (at, p) in enumerate(ways)}
                for clients in (1, 64):
                    table.append(
                        [timed.name, str(clients), *map(_cell, in_rounds(turns, clients).values())]
                    )
        return table

    def _resources(self) -> Table:
        resnet = self._models[1]
        one, two = (load.rate for load in with_workers(resnet, (1, 2), 8, 16).values())
        return [
            ["Measured", "Result"],
            [
                "ResNet-20 at 20 rows a second, with `--threads 2`",
                f"{cores_used(resnet, 20, 2):.2f} of a core",
            ],
            ["The same, with `--threads 1`", f"{cores_used(resnet, 20, 1):.2f} of a core"],
            [
                "`--workers 2` against 1, under 16 clients with 8 rows each",
                f"{two / one:.2f} times the rate",
            ],
        ]

    def _link(self) -> Table:
        found = link.seconds_over_a_slow_link(self._catalogue.cache)
        return [
            ["Server", "Median", "Against MLServer"],
            *([n, f"{1000 * s:.0f} ms", f"{s / found[MLSERVER]:.2f}"] for n, s in found.items()),
        ]

    def _memory(self) -> Table:
        names = [name for name in self._server_names if name != IDLE]
        return [
            ["Most memory, MB", *names],
            *([m, *(f"{peaks[r]:,.0f}" for r in names)] for m, (_, peaks) in self._served.items()),
        ]

    def _commands(self) -> Table:
        subject = self._catalogue.resnet()
        bundle = small(RESNET_20, subject, self._catalogue.cache).bundle
        seconds, memory = commands.start(bundle, self._device)
        return [
            ["Command", "Takes"],
            ["`nccr --help`", f"{commands.help_seconds():.2f} s"],
            ["`nccr serve`, until it is ready", f"{seconds:.2f} s, and {memory:.0f} MB"],
            ["`nccr fit` on 4,000 images", f"{commands.fit_seconds(subject, self._device):.0f} s"],
        ]


def _cell(load: Load | None) -> str:
    if load is None:
        return ""
    p50, p99 = 1000 * np.quantile(load.latencies, [0.5, 0.99])
    tail = f", {_short(p99)}" if len(load.latencies) >= _REQUESTS_FOR_P99 else ""
    return f"**{_short(load.rate)}**; {_short(p50)}{tail}"


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"
