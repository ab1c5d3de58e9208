"""The HTTP port in front of a real MLServer, and of a server that notes what it gets."""

import json
import socket
from contextlib import contextmanager

import numpy as np
import pytest

from benchmarks.mlserver.launch import PROGRAM, free_port, mlserver
from nccr.detector.detector import bundle_of
from tests.serving.test_credentials import FIRST
from tests.support.files import as_levels, png
from tests.support.sidecars import eventually, running
from tests.support.upstreams import http_server
from tests.support.web import INFER, call, document, triton_client, triton_infer


def in_front(golden_path, *upstream, **options):
    return running(
        {"digits": golden_path}, upstream=upstream, http_port=0, scoring_deadline=60, **options
    )


@pytest.fixture(scope="module")
def real(golden):
    if not PROGRAM.exists():
        pytest.skip("needs scripts/setup-mlserver")
    with mlserver(dict.fromkeys(["digits", "other"], bundle_of(golden).probe.model)) as server:
        eventually(
            lambda: (
                socket.socket().connect_ex(("127.0.0.1", int(server.url.rpartition(":")[2]))) == 0
            )
        )
        yield server


def test_mlservers_answer_gets_the_verdict_on_both_protocols(golden_path, real, golden_rows):
    x = golden_rows["x"]
    with (
        in_front(golden_path, real.url, real.address) as sidecar,
        triton_client(sidecar.url) as client,
    ):
        eventually(client.is_server_ready)
        plain = call(sidecar.url, body=document(x, id="a")).json
        both = triton_infer(
            client,
            x,
            "logits",
            "nccr_reason",
            binary=False,
            headers={"Content-Type": "application/json"},
        )
        over_grpc = sidecar.infer(x, "nccr_flagged")
        assert sidecar.metric("nccr_upstream_rows_total", agreement="same") == 3 * len(x)
        assert client.get_server_metadata()["name"] == "mlserver"
    direct = call(
        real.url, body=document(x, id="a"), headers={"Content-Type": "application/json"}
    ).json
    assert plain.pop("parameters")["nccr_flagged"] is True
    assert plain == {key: value for key, value in direct.items() if key != "parameters"}
    assert both.as_numpy("nccr_reason").tolist() == golden_rows["reason"].tolist()
    assert over_grpc.as_numpy("nccr_flagged").tolist() == golden_rows["flagged"].tolist()


def test_mlserver_is_masked_and_gets_the_tensor_of_a_file(golden_path, golden, real, mixed):
    row, wanted = as_levels(mixed[:1]), golden.check(mixed)
    with in_front(golden_path, real.url, real.address, mode="mask") as sidecar:
        logits = np.array(call(sidecar.url, body=document(mixed)).output("logits"), float)
        bare = call(sidecar.url, body=png(row[0]), headers={"Content-Type": "image/png"})
        over_grpc = sidecar.infer(np.array([png(row[0])], object)).as_numpy("logits")
    assert np.isnan(logits).reshape(-1, 10).all(axis=1).tolist() == wanted.flagged.tolist()
    for got in (bare.output("logits"), over_grpc[0]):
        np.testing.assert_allclose(got, golden.check(row).logits[0], atol=1e-4)


def test_mlservers_other_calls_and_errors_go_through(golden_path, real, adversarial):
    with in_front(golden_path, real.url, mode="enforce", pass_through=["other"]) as sidecar:
        assert sidecar.address is None
        assert call(sidecar.url, body=document(adversarial)).code == 422
        for path, body in (
            ("/v2/repository/models/other/unload", b""),
            ("/v2/models/other/infer", document(adversarial, id="a")),
            ("/v2/repository/models/other/load", b""),
            ("/v2/models/other/infer", document(adversarial, id="a")),
            ("/v2/models/digits", None),
        ):
            ours = call(sidecar.url, path, body, {"Content-Type": "application/json"})
            if "repository" in path:
                assert ours.code == 200
            else:
                theirs = call(real.url, path, body, {"Content-Type": "application/json"})
                assert (ours.code, ours.body) == (theirs.code, theirs.body)


@contextmanager
def noting(golden_path, answer=lambda body: (200, {}, b"{}"), **options):
    seen = []

    def handle(request, body):
        seen.append((request.path, request.headers, body))
        return answer(body)

    with http_server(handle) as url, in_front(golden_path, url, **options) as sidecar:
        yield sidecar, seen


@pytest.mark.parametrize(
    "path",
    [
        "/v2/models/alias/infer",
        "/v2/models/digits/generate",
        "/v2/models/digits/infer/",
        "/v2/models/other/../digits/infer",
        "/v2/models/other%2F..%2Fdigits/infer",
        "/v2/models/other/versions/..%2F..%2Fdigits/infer",
        "/v2//models/digits/infer",
        "/v1/models/digits:predict",
        "/invocations",
    ],
)
def test_no_other_path_is_a_way_round(golden_path, adversarial, path):
    with noting(golden_path, mode="enforce", pass_through=["other"]) as (sidecar, seen):
        assert call(sidecar.url, path, document(adversarial)).code == 403
        assert call(sidecar.url, INFER, document(adversarial), method="PUT").code == 403
        assert call(sidecar.url, INFER, document(adversarial), method="GET").code == 403
    assert not seen


def test_what_is_not_guarded_arrives_as_it_came_but_for_the_token(golden_path, tmp_path):
    (tokens := tmp_path / "tokens").write_text(FIRST)
    headers = {"Authorization": f"Bearer {FIRST}", "traceparent": "seven", "Content-Encoding": "br"}
    paths = ("/v2/models/other/infer?a=%2F", "/v2/systemsharedmemory/region/a/register", "/listed")
    options = {"mode": "enforce", "pass_through": ["other", "/listed"], "token_file": tokens}
    with noting(golden_path, lambda body: (418, {"X-Own": "1"}, body), **options) as found:
        sidecar, seen = found
        for path in paths:
            answer = call(sidecar.url, path, b"\xff no JSON", headers)
            assert (answer.code, answer.headers["X-Own"], answer.body) == (
                418,
                "1",
                b"\xff no JSON",
            )
        load = {"parameters": {"config": "{}"}}
        assert call(sidecar.url, "/v2/repository/models/other/load", load, headers).code == 403
    assert [(path, got["traceparent"], got["Authorization"]) for path, got, _ in seen] == [
        (path, "seven", None) for path in paths
    ]


def test_the_upstream_gets_the_very_tensor_that_was_scored(golden_path, clean, adversarial):
    first, last = (json.dumps(document(x[:1])["inputs"]) for x in (adversarial, clean))
    with noting(golden_path) as (sidecar, seen):
        call(sidecar.url, body=f'{{"inputs": {first}, "inputs": {last}}}')
        assert sidecar.metric("nccr_distinct_flagged_total", reason="adversarial") == 0
    assert json.loads(seen[0][2], object_pairs_hook=list) == json.loads(
        f'{{"inputs": {last}}}', object_pairs_hook=list
    )


def test_binary_answers_are_compared_and_masked(golden_path, golden, mixed):
    wanted = golden.check(mixed)
    size = {"binary_data_size": wanted.logits.nbytes}
    output = {
        "name": "logits",
        "datatype": "FP32",
        "shape": wanted.logits.shape,
        "parameters": size,
    }
    text = json.dumps({"outputs": [output]}).encode()
    reply = 200, {"Inference-Header-Content-Length": len(text)}, text + wanted.logits.tobytes()
    with (
        noting(golden_path, lambda body: reply, mode="mask") as (sidecar, seen),
        triton_client(sidecar.url) as client,
    ):
        answer = triton_infer(client, mixed, "logits", "nccr_flagged")
    assert seen[0][2].endswith(mixed.tobytes())
    assert b"nccr" not in seen[0][2]
    assert answer.as_numpy("nccr_flagged").tolist() == wanted.flagged.tolist()
    masked = np.where(wanted.flagged[:, None], np.nan, wanted.logits)
    np.testing.assert_array_equal(answer.as_numpy("logits"), masked)


def test_shared_memory_and_an_unreadable_answer_are_refused_in_enforce(golden_path, clean):
    shared = document(clean)
    shared["inputs"][0]["parameters"] = {"shared_memory_region": "a"}
    with noting(golden_path, lambda body: (200, {}, b"<html>"), mode="enforce") as (sidecar, seen):
        assert (call(sidecar.url, body=shared).code, seen) == (501, [])
        assert "no verdict" in call(sidecar.url, body=document(clean)).json["error"]


def test_a_dead_upstream_is_unavailable(golden_path, clean):
    with in_front(golden_path, f"http://127.0.0.1:{free_port()}") as sidecar:
        assert call(sidecar.url, body=document(clean)).code == 503
        assert call(sidecar.url, "/v2/health/ready").code == 503
        assert call(sidecar.url, "/v2/health/live").code == 200


def test_a_request_that_cannot_be_read_is_answered_as_unscored_in_shadow_mode(golden_path):
    with noting(golden_path) as (sidecar, seen):
        assert call(sidecar.url, body=b"no JSON").json["parameters"]["nccr_scored"] is False
        assert (
            call(sidecar.url, f"{INFER}?classification=x", b"a", {"Content-Type": "image/png"}).code
            == 400
        )
    assert [body for _, _, body in seen] == [b"no JSON"]
