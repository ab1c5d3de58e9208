"""The bundle in use for one model, and its replacement when the file changes."""

import asyncio
from pathlib import Path

from ..detector.detector import bundle_of, probe_of
from ..detector.errors import InputError
from .dataplane.bundle import Engine
from .file_watcher import Watched
from .monitoring.log import Log
from .monitoring.metrics import ModelMetrics
from .options import ServeOptions


class BundleSlot:
    """A run reads `engine` once, so it is done by the old bundle or the new, never by both."""

    def __init__(
        self, model: str, path: Path, settings: ServeOptions, metrics: ModelMetrics, log: Log
    ) -> None:
        self._model, self._path, self._settings = model, path, settings
        self._metrics, self._log = metrics, log
        self._file = Watched(path)
        self._install(Engine.load(path, settings))

    async def refresh(self, *, force: bool) -> None:
        if not (await asyncio.to_thread(self._file.has_changed) or force):
            return
        try:
            engine = await asyncio.to_thread(self._load_successor)
        except Exception as error:  # Whatever is wrong with the new one, the old one still works.
            self._metrics.count_reload(loaded=False)
            message = f"bundle {self.engine.bundle_id} stays in use: {error}"
            self._log.say("error", "reload_failed", message, model=self._model)
            return
        self._install(engine)
        self._metrics.count_reload(loaded=True)
        self._log.say("info", "reloaded", f"bundle {engine.bundle_id} is in use", model=self._model)
        for warning in engine.detector.report.get("warnings", ()):
            self._log.say("warning", "bundle", warning, model=self._model)

    def _load_successor(self) -> Engine:
        engine = Engine.load(self._path, self._settings)
        if engine.signature != self.engine.signature:
            raise InputError(
                f"the model in {self._path} goes from {engine.signature}, and clients expect "
                f"{self.engine.signature}; if that is meant, restart the sidecar"
            )
        return engine

    def _install(self, engine: Engine) -> None:
        self.engine = engine
        detector = engine.detector
        self._metrics.set_bundle(
            engine.bundle_id,
            reasons=bundle_of(detector).scorer.reasons,
            fpr=detector.fpr,
            gpu=probe_of(detector).target.is_gpu,
        )
