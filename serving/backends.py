"""Who answers the RPCs of `inference.GRPCInferenceService`: the sidecar, or its upstream."""

from collections.abc import Callable, Mapping
from typing import Protocol

from .. import __version__
from .dataplane.local import LocalModel
from .dataplane.proxied import ProxiedModel
from .errors import UnguardedError, UnknownModelError
from .grpc.protocol.messages import VERSION, Message, ModelInferResponse, message_class
from .grpc.protocol.metadata import model_config, model_metadata
from .grpc.protocol.requests import parse_request
from .grpc.upstream import Upstream
from .guard import Guard
from .monitoring.metrics import Metrics, Unguarded
from .records import Call

QUESTIONS = (
    "ModelReady",
    "ServerMetadata",
    "ModelMetadata",
    "ModelConfig",
    "ModelStatistics",
    "RepositoryIndex",
)
_EXTENSIONS = ("classification", "model_configuration", "statistics")
_MAX_NAME = 128


class Backend(Protocol):
    async def infer(self, request: Message, payload: bytes, call: Call) -> Message:
        """`payload` is the request as it came."""

    async def describe(self, question: str, payload: bytes, call: Call) -> bytes:
        """Answer one of `QUESTIONS`."""

    async def close(self) -> None: ...


class UpstreamBackend:
    """Every version of a guarded name is scored.

    Any other name may be an alias of a guarded model, or an ensemble that holds one. So outside
    shadow mode it is refused, unless it is listed to pass through.
    """

    def __init__(self, guards: Mapping[str, Guard], upstream: Upstream, metrics: Metrics) -> None:
        self._upstream, self._metrics = upstream, metrics
        self._models = {name: ProxiedModel(guard, upstream) for name, guard in guards.items()}
        guard = next(iter(guards.values()))
        self._log, self._policy, self._settings = guard.log, guard.policy, guard.settings

    async def infer(self, request: Message, payload: bytes, call: Call) -> Message:
        if model := self._models.get(request.model_name):
            return await model.infer(request, payload, call)
        listed = request.model_name in self._settings.pass_through
        if not listed and self._settings.mode != "shadow":
            self._note_unguarded(request, "refused")
            raise UnguardedError(
                f"nccr: no bundle guards '{request.model_name[:_MAX_NAME]}', and "
                "--pass-through does not list it"
            )
        response = ModelInferResponse.FromString(
            await self._upstream.ask("ModelInfer", payload, call)
        )
        self._note_unguarded(request, "passed_through" if listed else "answered")
        self._policy.annotate(response, None)
        return response

    def _note_unguarded(self, request: Message, outcome: Unguarded) -> None:
        self._metrics.count_unguarded(outcome)
        if outcome != "passed_through":
            self._log.warn_seldom(
                "unguarded",
                f"a request for '{request.model_name[:_MAX_NAME]}', which no bundle guards, was "
                f"{outcome}; serve a bundle as NAME=BUNDLE, or give --pass-through NAME",
            )

    async def describe(self, question: str, payload: bytes, call: Call) -> bytes:
        return await self._upstream.ask(question, payload, call)

    async def close(self) -> None:
        await self._upstream.close()


class LocalBackend:
    def __init__(self, guards: Mapping[str, Guard]) -> None:
        self._models = {name: LocalModel(guard) for name, guard in guards.items()}
        self._answers: dict[str, Callable[[Message], Message]] = {
            "ModelReady": self._ready,
            "ServerMetadata": self._server_metadata,
            "ModelMetadata": lambda request: self._described(request, model_metadata),
            "ModelConfig": lambda request: self._described(request, model_config),
            "ModelStatistics": self._statistics,
            "RepositoryIndex": self._index,
        }

    async def infer(self, request: Message, payload: bytes, call: Call) -> Message:
        return await self._find(request.model_name, request.model_version).infer(request, call)

    async def describe(self, question: str, payload: bytes, call: Call) -> bytes:
        answer = self._answers[question](parse_request(f"{question}Request", payload))
        return bytes(answer.SerializeToString())

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()

    def _ready(self, request: Message) -> Message:
        ready = self._serves(request.name, request.version)
        return message_class("ModelReadyResponse")(ready=ready)

    def _server_metadata(self, request: Message) -> Message:
        return message_class("ServerMetadataResponse")(
            name="nccr", version=__version__, extensions=_EXTENSIONS
        )

    def _described(self, request: Message, describe: Callable[..., Message]) -> Message:
        model = self._find(request.name, request.version)
        return describe(request.name, model.inputs, list(model.outputs.values()))

    def _statistics(self, request: Message) -> Message:
        names = [request.name] if request.name else self._models
        each = [self._find(n, request.version).guard.statistics.as_message(n) for n in names]
        return message_class("ModelStatisticsResponse")(model_stats=each)

    def _index(self, request: Message) -> Message:
        models = [{"name": name, "version": VERSION, "state": "READY"} for name in self._models]
        return message_class("RepositoryIndexResponse")(models=models)

    def _serves(self, name: str, version: str) -> bool:
        return name in self._models and version in ("", VERSION)

    def _find(self, name: str, version: str) -> LocalModel:
        if not self._serves(name, version):
            raise UnknownModelError(
                f"this sidecar serves version {VERSION} of {', '.join(map(repr, self._models))}, "
                f"not '{name}'" + (f" version '{version}'" if version else "")
            )
        return self._models[name]
