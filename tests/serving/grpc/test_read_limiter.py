import asyncio
import threading

import grpc
import pytest

from nccr.serving.errors import OverloadedError
from nccr.serving.grpc import read_limiter
from nccr.serving.grpc.protocol.messages import SERVICE
from nccr.serving.grpc.read_limiter import ReadLimiter
from tests.support.sidecars import eventually, running

INFER = f"/{SERVICE.full_name}/ModelInfer"


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(read_limiter, "MAX_READS", 2)
    monkeypatch.setattr(read_limiter, "MAX_UNREAD_CALLS", 3)
    monkeypatch.setattr(read_limiter, "_TURN_SECONDS", 600)


class Uploads:
    """Each goes on until it is finished by hand."""

    def __init__(self):
        self.gate, self.begun, self.ends, self.tasks = ReadLimiter(), [], [], []

    async def start(self, count):
        for _ in range(count):
            self.ends.append(asyncio.Event())
            number = len(self.tasks)
            self.tasks.append(asyncio.create_task(self.gate.read(lambda n=number: self._read(n))))
        await settle()

    async def _read(self, number):
        self.begun.append(number)
        await self.ends[number].wait()


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


def test_few_are_read_at_once_the_newest_next_and_the_oldest_is_refused(narrow):
    async def scene():
        uploads = Uploads()
        await uploads.start(6)
        assert uploads.begun == [0, 1]
        assert isinstance(uploads.tasks[2].exception(), OverloadedError)
        uploads.ends[0].set()
        await settle()
        assert uploads.begun == [0, 1, 5]

    asyncio.run(scene())


@pytest.mark.parametrize("steps", range(4))
def test_a_call_that_is_cancelled_as_its_turn_comes_passes_it_on(narrow, steps):
    async def scene():
        uploads = Uploads()
        await uploads.start(4)
        uploads.ends[0].set()
        for _ in range(steps):
            await asyncio.sleep(0)
        uploads.tasks[3].cancel()
        await settle()
        assert uploads.begun[-1] == 2

    asyncio.run(scene())


@pytest.fixture
def stalled():
    """Opens calls that send nothing until the test ends."""
    over, channels = threading.Event(), []

    def nothing():
        over.wait(60)
        yield from ()

    def open_calls(address, count):
        channels.append(grpc.insecure_channel(address))
        return [channels[-1].stream_unary(INFER).future(nothing()) for _ in range(count)]

    open_calls.end = over.set
    yield open_calls
    over.set()
    for channel in channels:
        channel.close()


def test_stalled_uploads_do_not_shut_others_out(golden, clean, stalled):
    with running({"digits": golden}) as served:
        calls = stalled(served.address, 40)
        assert served.infer(clean[:2]).as_numpy("logits").shape == (2, 10)
        assert not any(call.done() for call in calls)
        stalled.end()
        assert {call.details() for call in calls} == {"the call has no message"}


def test_a_full_queue_refuses_and_counts_and_still_reports_its_health(golden, narrow, stalled):
    with running({"digits": golden}) as served:
        calls = stalled(served.address, 7)
        eventually(lambda: sum(call.done() for call in calls) == 2)
        assert {c.code() for c in calls if c.done()} == {grpc.StatusCode.RESOURCE_EXHAUSTED}
        assert served.metric("nccr_requests_total", "(unknown)", code="RESOURCE_EXHAUSTED") == 2
        assert served.client.is_server_ready()
        stalled.end()
