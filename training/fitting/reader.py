"""Run many rows through a probe, with progress."""

from dataclasses import dataclass

from ...detector.probe.readings import Readings
from ...detector.probe.run import Probe
from ...detector.tensors import Array
from ..progress import Progress


@dataclass(frozen=True)
class Reader:
    probe: Probe
    progress: Progress

    def read(self, stage: str, x: Array) -> Readings:
        parts, done = [], 0
        for _, readings in self.probe.stream(x):
            parts.append(readings)
            done += len(readings)
            self.progress(stage, done, len(x))
        return Readings.join(parts)
