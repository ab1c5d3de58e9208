import asyncio
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from nccr.serving.records import Caller
from tests.support.planes import UPSTREAM, FakeUpstreamCall, count, request, run_plane, status


def test_the_data_plane_loads_no_transport():
    """onnx needs protobuf itself, so for that only what serving adds to the detector counts."""
    program = """
import importlib, pkgutil, sys
import nccr.detector.detector
before = set(sys.modules)
import nccr.serving.credentials, nccr.serving.dataplane as package
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    importlib.import_module(module.name)
print(*set(sys.modules) - before)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "nccr.serving.dataplane.metadata" in loaded
    assert not [name for name in loaded if "grpc" in name or "protobuf" in name]


def test_each_request_is_counted_under_a_name_that_no_client_chooses(golden_path, clean):
    async def scene(plane):
        assert await status(plane.infer(request(clean))) == "OK"
        assert await status(plane.infer(request(clean[:, 0]))) == "INVALID_ARGUMENT"
        assert await status(plane.infer(request(clean, version="2"))) == "NOT_FOUND"
        assert await status(plane.infer(request(clean, model="other"))) == "NOT_FOUND"

    plane = run_plane(scene, golden_path)
    for code in ("OK", "INVALID_ARGUMENT", "NOT_FOUND"):
        assert count(plane, "requests", code=code) == 1
    assert count(plane, "requests", "(unknown)", code="NOT_FOUND") == 1


def test_open_requests_are_bounded_in_bytes_and_give_their_room_back(golden_path, clean):
    async def scene(plane):
        def send(call):
            large = request(clean[:3], upstream=call)
            return status(plane.infer(replace(large, size=3 * 2**20)))

        held = FakeUpstreamCall(None, held=True)
        first = asyncio.create_task(send(held))
        await held.sent.wait()
        refused = FakeUpstreamCall(None)
        assert await send(refused) == "RESOURCE_EXHAUSTED"
        assert not refused.sent.is_set()
        held.release.set()
        assert (await first, await send(FakeUpstreamCall(None))) == ("OK", "OK")

    plane = run_plane(scene, golden_path, upstream=UPSTREAM, max_message_mib=1)
    assert count(plane, "unscored", cause="overload") == 3


def test_draining_refuses_new_requests_and_waits_for_the_open_ones(golden_path, clean):
    async def scene(plane):
        call = FakeUpstreamCall(np.zeros((1, 10), "f"), held=True)
        accepted = asyncio.create_task(status(plane.infer(request(clean[:1], upstream=call))))
        await call.sent.wait()
        draining = asyncio.create_task(plane.admission.drain())
        await asyncio.sleep(0.3)
        assert await status(plane.infer(request(clean[:1]))) == "UNAVAILABLE"
        assert not draining.done()
        call.release.set()
        await draining
        assert accepted.result() == "OK"

    run_plane(scene, golden_path, upstream=UPSTREAM)


@pytest.mark.parametrize(("deadline", "code"), [(None, "CANCELLED"), (0, "DEADLINE_EXCEEDED")])
def test_a_client_that_left_is_told_from_one_whose_time_ran_out(golden_path, clean, deadline, code):
    async def scene(plane):
        call, caller = FakeUpstreamCall(None, held=True), Caller(deadline=deadline)
        task = asyncio.create_task(plane.infer(request(clean, upstream=call, caller=caller)))
        await call.sent.wait()
        task.cancel()
        await asyncio.wait([task])
        assert call.cancelled

    plane = run_plane(scene, golden_path, upstream=UPSTREAM, mode="enforce")
    assert count(plane, "requests", code=code) == 1
    assert count(plane, "unscored", cause="cancelled") == len(clean)
