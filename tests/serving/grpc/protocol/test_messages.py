import subprocess
import sys
from pathlib import Path

from google.protobuf import descriptor_pb2
from tritonclient.grpc import service_pb2

from nccr.serving.grpc.protocol.messages import DESCRIPTOR_SET, SERVICE

THEIRS = service_pb2.DESCRIPTOR.pool
# Triton's configuration and statistics have far more fields than the sidecar fills in.
PARTIAL = {"ModelConfig", "ModelInput", "ModelOutput", "ModelDynamicBatching"}
PARTIAL |= {"ModelStatistics", "InferStatistics", "InferBatchStatistics"}
# These read a part of one of Triton's messages, and leave the rest unparsed.
VIEWS = {"ModelInferHeading": "ModelInferRequest", "RepositoryModelLoadRequest": ""}


def wire_form(field):
    referred = field.message_type or field.enum_type
    oneof = field.containing_oneof
    return (
        field.number,
        field.type,
        field.is_repeated,
        *(d and d.full_name for d in (referred, oneof)),
    )


def messages(descriptors):
    for message in descriptors:
        yield message
        yield from messages(message.nested_types)


def test_every_field_matches_tritonclient():
    ours = list(messages(SERVICE.file.message_types_by_name.values()))
    assert len(ours) > 20
    for message in ours:
        if message.name in VIEWS:
            whole = THEIRS.FindMessageTypeByName(f"inference.{VIEWS[message.name] or message.name}")
            assert all(whole.fields_by_name[f.name].number == f.number for f in message.fields)
            continue
        theirs = THEIRS.FindMessageTypeByName(message.full_name).fields_by_name
        for field in message.fields:
            assert wire_form(field) == wire_form(theirs[field.name]), field.full_name
        if message.name not in PARTIAL:
            assert set(message.fields_by_name) == set(theirs), message.full_name


def test_every_rpc_and_enum_matches_tritonclient():
    def form(method):
        return method.input_type.full_name, method.output_type.full_name, method.server_streaming

    assert len(SERVICE.methods) == 10
    for method in SERVICE.methods:
        assert form(method) == form(THEIRS.FindMethodByName(method.full_name))
    enums = (pool.FindEnumTypeByName("inference.DataType") for pool in (SERVICE.file.pool, THEIRS))
    ours, theirs = ({value.name: value.number for value in enum.values} for enum in enums)
    assert ours == theirs


def test_the_descriptor_set_is_compiled_from_the_proto(tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "inference.proto"]
    subprocess.run(
        [*protoc, f"--descriptor_set_out={tmp_path / 'fresh'}"],
        cwd=Path(__file__).parents[4] / "protos",
        check=True,
    )
    parse = descriptor_pb2.FileDescriptorSet.FromString
    assert parse((tmp_path / "fresh").read_bytes()) == parse(DESCRIPTOR_SET), (
        "scripts/compile-protos"
    )
