"""The tables of docs/results/performance.md."""

from functools import cached_property

import numpy as np

from benchmarks.speed import commands
from benchmarks.speed.in_process import BARE, CHECK, seconds_for_each_call
from benchmarks.speed.models import RESNET_20, RESNET_50, Timed, small, timed_models
from benchmarks.speed.serving import IDLE, MLSERVER, SIDECAR, Load, loads, servers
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
        inner = {MLSERVER: BARE, SIDECAR: CHECK}
        shown = [name for name in inner if name in self._server_names]
        table: Table = [["Model", *(f"{name} adds" for name in shown)]]
        for model, (measured, _) in self._served.items():
            if model == RESNET_50:  # Its own time wanders by more than a server adds.
                continue
            calls, cell = self._calls[model, 1], measured[1, 1]
            added = (np.median(cell[r].latencies) - np.median(calls[inner[r]]) for r in shown)
            table.append([model, *(f"{1000 * seconds:.2f} ms" for seconds in added)])
        return table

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
