import time

import pytest
import tritonclient.grpc as triton

from nccr import InputError
from tests.support.sidecars import infer, running


def test_a_client_reconnects_at_the_connection_age_and_loses_nothing(
    golden_path, adversarial, logged
):
    with running({"digits": golden_path}, connection_age=0.1) as sidecar:
        for _ in range(5):
            sidecar.infer(adversarial[:1])
            time.sleep(0.15)
    assert len({line["peer"] for line in logged()[0]}) > 1


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_second_sidecar_cannot_share_the_port(golden_path, clean, host):
    with running({"digits": golden_path}, host=host) as first:
        port = int(first.address.rpartition(":")[2])
        with (
            pytest.raises(InputError, match="--port"),
            running({"digits": golden_path}, host=host, port=port),
        ):
            pass
        own = [("grpc.use_local_subchannel_pool", 1)]
        for _ in range(20):
            with triton.InferenceServerClient(first.address, channel_args=own) as client:
                infer(client, clean[:1])
        assert first.metric("nccr_requests_total", code="OK") == 20
