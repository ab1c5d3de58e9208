"""Which of the shipped alerts fire on real traffic, and when. It runs in real time."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.operations.prometheus import prometheus
from benchmarks.operations.queries import asking
from benchmarks.operations.sidecar import sidecar
from nccr.detector.tensors import Array

RULES = Path(__file__).parents[2] / "deploy" / "prometheus" / "rules.yml"
ROWS_PER_SECOND = 3


def mixed(clean: Array, odd: Array, share: float) -> Array:
    """`clean`, with rows of `odd` in turn at random places."""
    places = np.flatnonzero(np.random.default_rng(0).random(len(clean)) < share)
    rows = clean.copy()
    rows[places] = odd[np.arange(len(places)) % len(odd)]
    return rows


def first_firings(traffic: Mapping[str, tuple[Path, Array]]) -> dict[str, dict[str, float]]:
    """Each kind of traffic goes to a model of its own. Gives the seconds until each alert fired."""
    names = list(traffic)
    fired: dict[str, dict[str, float]] = {name: {} for name in names}
    bundles = (f"{number}={traffic[name][0]}" for number, name in enumerate(names))
    with (
        sidecar(*bundles) as served,
        prometheus(served.metrics_url, RULES.read_text(), scrape="15s") as server,
    ):
        start = time.monotonic()
        for second in range(min(len(x) for _, x in traffic.values()) // ROWS_PER_SECOND):
            time.sleep(max(start + second - time.monotonic(), 0))
            for number, (_, x) in enumerate(traffic.values()):
                with asking(served.address, str(number)) as ask:
                    ask(x[second * ROWS_PER_SECOND :][:ROWS_PER_SECOND])
            for model, alert in server.alerts():
                fired[names[int(model)]].setdefault(alert, time.monotonic() - start)
    return fired
