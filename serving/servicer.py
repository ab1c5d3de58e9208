"""The RPCs of `inference.GRPCInferenceService`."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping

import grpc

from .. import __version__
from .errors import UnknownModelError, status_of
from .metadata import model_config, model_metadata
from .metrics import UNKNOWN_MODEL, Metrics
from .model import VERSION, ServedModel
from .protocol import SERVICE, Message, message_class

_log = logging.getLogger(__name__)

_Rpc = Callable[[Message], Awaitable[Message]]


class Servicer:
    def __init__(self, models: Mapping[str, ServedModel], metrics: Metrics) -> None:
        self._models = models
        self._metrics = metrics

    def handler(self) -> grpc.GenericRpcHandler:
        rpcs: dict[str, _Rpc] = {
            "ServerLive": self._server_live,
            "ServerReady": self._server_ready,
            "ModelReady": self._model_ready,
            "ServerMetadata": self._server_metadata,
            "ModelMetadata": self._model_metadata,
            "ModelConfig": self._model_config,
            "ModelInfer": self._model_infer,
        }
        methods = {name: _method_handler(name, rpc) for name, rpc in rpcs.items()}
        return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    async def _server_live(self, request: Message) -> Message:
        return message_class("ServerLiveResponse")(live=True)

    async def _server_ready(self, request: Message) -> Message:
        # The port opens only once every bundle has loaded and passed its replay.
        return message_class("ServerReadyResponse")(ready=True)

    async def _model_ready(self, request: Message) -> Message:
        ready = self._serves(request.name, request.version)
        return message_class("ModelReadyResponse")(ready=ready)

    async def _server_metadata(self, request: Message) -> Message:
        return message_class("ServerMetadataResponse")(
            name="nccr", version=__version__, extensions=["model_configuration"]
        )

    async def _model_metadata(self, request: Message) -> Message:
        return model_metadata(self._find(request.name, request.version))

    async def _model_config(self, request: Message) -> Message:
        return model_config(self._find(request.name, request.version))

    async def _model_infer(self, request: Message) -> Message:
        start = time.perf_counter()
        code = grpc.StatusCode.OK
        try:
            return await self._find(request.model_name, request.model_version).infer(request)
        except asyncio.CancelledError:
            code = grpc.StatusCode.CANCELLED
            raise
        except Exception as error:
            code, _ = status_of(error)
            raise
        finally:
            label = request.model_name if request.model_name in self._models else UNKNOWN_MODEL
            self._metrics.count_request(label, code, time.perf_counter() - start)

    def _serves(self, name: str, version: str) -> bool:
        return name in self._models and version in ("", VERSION)

    def _find(self, name: str, version: str) -> ServedModel:
        if not self._serves(name, version):
            raise UnknownModelError(
                f"this sidecar serves version {VERSION} of {', '.join(map(repr, self._models))}, "
                f"not '{name}'" + (f" version '{version}'" if version else "")
            )
        return self._models[name]


def _method_handler(name: str, rpc: _Rpc) -> "grpc.RpcMethodHandler[Message, Message]":
    async def answer(
        request: Message, context: grpc.aio.ServicerContext[Message, Message]
    ) -> Message:
        try:
            return await rpc(request)
        except Exception as error:
            code, message = status_of(error)
            if code is grpc.StatusCode.INTERNAL:
                _log.exception("%s failed", name)
        return await context.abort(code, message)

    return grpc.unary_unary_rpc_method_handler(
        answer,
        request_deserializer=message_class(f"{name}Request").FromString,
        response_serializer=message_class(f"{name}Response").SerializeToString,
    )
