"""The HTTP port of a sidecar that runs the model itself."""

import gzip
import http.client
import json
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest

from nccr import InputError
from tests.serving.test_credentials import FIRST, issue
from tests.support.sidecars import eventually, running
from tests.support.web import INFER, call, document, triton_client, triton_infer

VERDICT = ("logits", "nccr_flagged", "nccr_reason", "nccr_p_value")


@pytest.fixture(scope="module")
def served(golden_path):
    with running({"digits": golden_path}, http_port=0, expose="scores", max_message_mib=1) as found:
        yield found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"binary": False},
        {"request_compression_algorithm": "gzip"},
        {"request_compression_algorithm": "deflate"},
    ],
)
def test_tritonclient_gets_what_it_gets_over_grpc(served, mixed, options):
    with triton_client(served.url) as client:
        answer = triton_infer(client, mixed, *VERDICT, request_id="seven", **options)
        plain = triton_infer(client, mixed)
    wanted = served.infer(mixed, *VERDICT)
    for name in VERDICT:
        kind = str if name == "nccr_reason" else wanted.as_numpy(name).dtype
        np.testing.assert_array_equal(
            answer.as_numpy(name).astype(kind), wanted.as_numpy(name).astype(kind)
        )
    assert answer.get_response()["id"] == "seven"
    assert answer.get_response()["parameters"]["nccr_flagged"] is True
    assert [output["name"] for output in plain.get_response()["outputs"]] == ["logits"]


def test_health_and_metadata(served):
    with triton_client(served.url) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("digits", "1")
        assert not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        assert client.get_model_metadata("digits")["inputs"][0]["shape"] == [-1, 1, 8, 8]
        assert client.get_model_config("digits")["input"][0]["format"] == "FORMAT_NCHW"
        assert [model["name"] for model in client.get_model_repository_index()] == ["digits"]
        assert client.get_inference_statistics()["model_stats"][0]["name"] == "digits"


def test_nested_data_a_bare_tensor_and_the_verdict_in_headers(served, golden, adversarial):
    x = adversarial[:1]
    body = document(x)
    body["inputs"][0]["data"] = x.tolist()
    answer = call(served.url, body=body)
    wanted = golden.check(x).outputs["logits"].ravel()
    np.testing.assert_array_equal(np.float32(answer.output("logits")), wanted)
    assert (answer.headers["nccr-flagged"], answer.headers["nccr-reason"]) == (
        "true",
        "adversarial",
    )
    saved = b"\xef\xbb\xbf" + json.dumps(body, indent=1).replace("\n", "\r\n").encode()
    assert call(served.url, body=saved).body == answer.body
    bare = call(served.url, body=x.tobytes(), headers={"Inference-Header-Content-Length": "0"})
    assert bare.body.endswith(wanted.tobytes())


def changed(**fields):
    return lambda x: {"inputs": [document(x)["inputs"][0] | fields]}


@pytest.mark.parametrize(
    ("make", "headers", "code", "message"),
    [
        (lambda x: b"", {}, 400, "not JSON"),
        (lambda x: b"\xff\xd8\xff\xe0", {}, 400, "--data-binary"),
        (lambda x: b"--a\r\n", {"Content-Type": "image/png"}, 400, "--data-binary"),
        (lambda x: b"[" * 10**5, {}, 400, "not JSON"),
        (changed(name="other"), {}, 400, "named 'image'"),
        (changed(datatype="FP64"), {}, 400, "datatype FP32"),
        (changed(shape=[10**18, 1, 8, 8]), {}, 400, "1 to 4096"),
        (changed(data=["0"] * 64), {}, 400, "not all FP32"),
        (changed(data=[0] * 63), {}, 400, "63 values"),
        (changed(data=[1e300] * 64), {}, 400, "NaN or infinity"),
        (changed(parameters={"shared_memory_region": "a"}), {}, 501, "shared memory"),
        (document, {"Inference-Header-Content-Length": "9" * 9}, 400, "number of bytes"),
        (document, {"Content-Encoding": "br"}, 501, "gzip or deflate"),
        (lambda x: bytes(2**20 + 1), {}, 413, "--max-message-mib"),
        (lambda x: iter([bytes(2**19)] * 3), {}, 413, "--max-message-mib"),
        (lambda x: gzip.compress(bytes(2**26)), {"Content-Encoding": "gzip"}, 413, "--max-message"),
    ],
)
def test_bad_requests_are_explained_and_counted(served, clean, make, headers, code, message):
    status = {400: "INVALID_ARGUMENT", 413: "RESOURCE_EXHAUSTED", 501: "UNIMPLEMENTED"}[code]
    before = served.metric("nccr_requests_total", code=status)
    answer = call(served.url, body=make(clean[:1]), headers=headers)
    assert answer.code == code
    assert message in answer.json["error"]
    assert served.metric("nccr_requests_total", code=status) == before + 1


def test_a_wrong_path_says_where_to_go(served, clean):
    assert INFER in call(served.url, "/predict", document(clean)).json["error"]
    assert call(served.url, "/v2/models/other/infer", document(clean)).code == 404
    assert call(served.url, "/v2/repository/models/digits/unload", b"").code == 501


def test_enforce_and_mask(golden_path, clean, adversarial):
    x = np.concatenate([clean[:1], adversarial[:1]])
    with running({"digits": golden_path}, http_port=0, mode="enforce", expose="none") as sidecar:
        refused, answered = (call(sidecar.url, body=document(rows)) for rows in (x, clean))
        assert sidecar.metric("nccr_inputs_total", verdict="flagged") == 1
    assert (refused.code, refused.json) == (422, {"error": "nccr: input flagged"})
    assert b"nccr" not in answered.body + answered.headers.as_bytes()
    with running({"digits": golden_path}, http_port=0, mode="mask") as sidecar:
        logits = call(sidecar.url, body=document(x)).output("logits")
    assert [value is None for value in logits] == [False] * 10 + [True] * 10


def test_tokens(golden_path, tmp_path, clean):
    (path := tmp_path / "tokens").write_text(FIRST)
    with running({"digits": golden_path}, http_port=0, token_file=path) as sidecar:
        for token, code in (("", 401), ("é" * 32, 401), (FIRST, 200)):
            headers = {"Authorization": f"Bearer {token}"}
            assert call(sidecar.url, body=document(clean), headers=headers).code == code
        assert call(sidecar.url, "/v2/models/digits").headers["WWW-Authenticate"] == "Bearer"
        assert call(sidecar.url, "/v2/health/ready").code == 200


def test_mutual_tls_and_a_renewed_certificate(golden_path, tmp_path):
    (authority, cert, key), (new_authority, *new) = (issue(tmp_path, n) for n in ("old", "new"))
    clients, *own = issue(tmp_path, "client")

    def connects(trusted, pair):
        tls = ssl.create_default_context(cafile=trusted)
        if pair:
            tls.load_cert_chain(*pair)
        try:
            return call(sidecar.url, "/v2", tls=tls).code == 200
        except OSError:
            return False

    tls = {"tls_cert": cert, "tls_key": key, "tls_client_ca": clients}
    with running({"digits": golden_path}, http_port=0, reload_interval=0, **tls) as sidecar:
        assert [connects(authority, pair) for pair in (own, None, new)] == [True, False, False]
        for fresh, old in zip(new, (cert, key), strict=True):
            old.write_bytes(fresh.read_bytes())
        sidecar.reload()
        assert [connects(new_authority, pair) for pair in (own, None, new)] == [True, False, False]
        assert not connects(authority, own)


def test_trace_headers_and_named_ones_are_logged_on_both_protocols(
    golden_path, adversarial, logged
):
    headers = {"traceparent": "00-ab-cd-01", "x-request-id": "seven", "x-tenant": '"\\' * 200}
    with running({"digits": golden_path}, http_port=0, log_header=["X-Tenant"]) as sidecar:
        call(sidecar.url, body=document(adversarial[:1]), headers=headers | {"x-other": "no"})
        sidecar.infer(adversarial[:1], headers=headers)
    lines = [(n["traceparent"], n["x_request_id"], n["headers"]) for n in logged()[0]]
    assert lines == [("00-ab-cd-01", "seven", {"x-tenant": '"\\' * 64})] * 2


def test_an_old_connection_is_closed_after_its_answer(golden_path):
    with running({"digits": golden_path}, http_port=0, connection_age=0.05) as sidecar:
        connection, closes = http.client.HTTPConnection(urlsplit(sidecar.url).netloc), []
        for _ in range(2):
            connection.request("GET", "/v2")
            closes.append((response := connection.getresponse()).will_close)
            assert json.loads(response.read())["name"] == "nccr"
            time.sleep(0.06)
    assert closes == [False, True]


def test_stalled_uploads_and_nonsense_keep_nobody_waiting(served, clean, capfd):
    address = urlsplit(served.url)
    head = f"POST {INFER} HTTP/1.1\r\nHost: a\r\nContent-Length: {2**20}\r\n\r\n{{".encode()
    stalled = [socket.create_connection((address.hostname, address.port)) for _ in range(50)]
    for number, connection in enumerate(stalled):
        connection.sendall(head if number else b"\x16\x03\x01 no HTTP\r\n\r\n")
    assert call(served.url, body=document(clean)).code == 200
    for connection in stalled:
        connection.close()
    assert "Traceback" not in capfd.readouterr().err


def test_a_full_queue_refuses_and_a_stop_answers_what_was_accepted(
    golden_path, clean, stall, monkeypatch
):
    monkeypatch.setattr("nccr.serving.dataplane.admission.MAX_OPEN_REQUESTS", 1)
    with ThreadPoolExecutor(2) as pool:
        with running({"digits": golden_path}, http_port=0) as sidecar:
            held = stall()
            waiting = pool.submit(call, sidecar.url, body=document(clean))
            assert held.entered.wait(60)
            refused = call(sidecar.url, body=document(clean))
            assert (refused.code, refused.headers["Retry-After"]) == (429, "1")

            def release_once_stopping():
                eventually(lambda: call(sidecar.url, "/v2/health/ready").code == 503)
                held.release.set()

            releasing = pool.submit(release_once_stopping)
        releasing.result()
        assert waiting.result().code == 200


def test_a_port_in_use_names_its_option(served, golden_path):
    second = running({"digits": golden_path}, http_port=urlsplit(served.url).port)
    with pytest.raises(InputError, match="--http-port"), second:
        pass
