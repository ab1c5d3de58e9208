"""The Open Inference Protocol's messages, from `protos/inference.proto`.

They live in a private pool. Generated code would put a second `inference` package in the
default one, which crashes any process that also imports tritonclient.
"""

from functools import cache
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

from ....detector.errors import InputError

Message = Any
"""Message classes are made at run time, so a type checker knows nothing of their fields."""

TYPED_FIELDS = {
    "BOOL": "bool_contents",
    **dict.fromkeys(["UINT8", "UINT16", "UINT32"], "uint_contents"),
    **dict.fromkeys(["INT8", "INT16", "INT32"], "int_contents"),
    "UINT64": "uint64_contents",
    "INT64": "int64_contents",
    "FP32": "fp32_contents",
    "FP64": "fp64_contents",
    "BYTES": "bytes_contents",
}
"""The field that holds a tensor's values, if they are not sent as raw bytes."""

DESCRIPTOR_SET = resources.files(__package__).joinpath("inference.binpb").read_bytes()

POOL: Any = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET).file:
    POOL.Add(_file)
for _module in (health_pb2, reflection_pb2):  # Reflection describes all services from one pool.
    POOL.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)

SERVICE = POOL.FindServiceByName("inference.GRPCInferenceService")


@cache
def message_class(name: str) -> type[Message]:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"inference.{name}"))


def parse(name: str, payload: bytes) -> Message:
    try:
        return message_class(name).FromString(payload)
    except (DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"the message is not a valid inference.{name}") from error


def serialise(name: str, /, **fields: object) -> bytes:
    return bytes(message_class(name)(**fields).SerializeToString())


ModelInferRequest = message_class("ModelInferRequest")
ModelInferResponse = message_class("ModelInferResponse")
INFER, STREAM_INFER = (
    f"/{SERVICE.full_name}/{name}" for name in ("ModelInfer", "ModelStreamInfer")
)
