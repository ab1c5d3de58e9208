"""The Open Inference Protocol's messages, from `protos/inference.proto`.

They live in a private pool. Generated code would put a second `inference` package in the
default one, which crashes any process that also imports tritonclient.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any
"""Message classes are made at run time, so a type checker knows nothing of their fields."""

DESCRIPTOR_SET = resources.files(__package__).joinpath("inference.binpb").read_bytes()

_pool: Any = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET).file:
    _pool.Add(_file)

SERVICE = _pool.FindServiceByName("inference.GRPCInferenceService")


def message_class(name: str) -> type[Message]:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"inference.{name}"))


ModelInferRequest = message_class("ModelInferRequest")
ModelInferResponse = message_class("ModelInferResponse")
