import grpc

from nccr import InputError
from nccr.serving.errors import Status, UpstreamError, status_of


def test_every_grpc_status_has_a_name_here():
    assert [status.name for status in Status] == [code.name for code in grpc.StatusCode]


def test_a_fault_is_hidden_and_only_the_sidecars_own_messages_are_cut():
    long = "secret " * 1000
    assert "secret" not in status_of(RuntimeError(long))[1]
    assert status_of(InputError(long)) == (Status.INVALID_ARGUMENT, long[:500])
    assert status_of(UpstreamError(Status.ABORTED, long)) == (Status.ABORTED, long)
