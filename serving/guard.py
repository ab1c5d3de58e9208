"""The parts that guard one model, whoever gives the answer."""

from datetime import timedelta
from pathlib import Path

from .bundle_slot import BundleSlot
from .dataplane.model import Scoring
from .dataplane.policy import Policy
from .grpc.protocol.statistics import Statistics
from .monitoring.log import Log
from .monitoring.metrics import Metrics, ModelMetrics
from .monitoring.quarantine import Quarantine
from .monitoring.traffic import Witness
from .options import ServeOptions


class Guard:
    def __init__(
        self, name: str, path: Path, settings: ServeOptions, metrics: Metrics, log: Log
    ) -> None:
        self.name, self.settings, self.log = name, settings, log
        self.metrics = ModelMetrics(metrics, name)
        self.policy = Policy(settings)
        self.statistics = Statistics()
        self.slot = BundleSlot(name, path, settings, self.metrics, log)
        self.model_spec = self.slot.engine.model_spec
        """Its inputs and outputs hold for every later bundle."""
        self._quarantine = self._keep_in(settings.quarantine) if settings.quarantine else None
        witness = Witness(
            name,
            self.model_spec,
            probing=settings.probing,
            metrics=self.metrics,
            lines=log.findings,
            quarantine=self._quarantine,
        )
        self.scoring = Scoring(
            name,
            self.slot,
            witness,
            settings,
            metrics=self.metrics,
            log=log,
            observe=self.statistics.count_run,
        )

    async def close(self) -> None:
        await self.scoring.close()
        if self._quarantine:
            self._quarantine.close()

    def _keep_in(self, root: Path) -> Quarantine:
        return Quarantine(
            root,
            self.name,
            max_bytes=self.settings.quarantine_mib * 2**20,
            max_age=timedelta(hours=self.settings.quarantine_hours),
            report=self._count_quarantined,
        )

    def _count_quarantined(self, problem: str | None) -> None:
        self.metrics.count_quarantined(stored=problem is None)
        if problem:
            message = f"flagged rows are not being kept: {problem}"
            self.log.warn_seldom("quarantine", message, model=self.name)
