import queue
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import grpc
import pytest
import tritonclient.grpc as triton
import trustme

from nccr import InputError
from nccr.serving import credentials as module
from tests.support.sidecars import eventually, infer, refusal, running, tensors
from tests.support.upstreams import scripted, zeros

FIRST, SECOND = "a" * 32, "b" * 32


def issue(folder, name, authority=None, **dates):
    """Paths of the authority, and of a certificate for loopback and its key."""
    authority = authority or trustme.CA()
    leaf = authority.issue_cert("127.0.0.1", **dates)
    paths = [folder / f"{name}.{kind}" for kind in ("ca", "cert", "key")]
    pems = (authority.cert_pem, leaf.cert_chain_pems[0], leaf.private_key_pem)
    for pem, path in zip(pems, paths, strict=True):
        path.write_bytes(pem.bytes())
    return paths


def connects(address, authority, certificate=None, key=None):
    pems = (path and path.read_bytes() for path in (authority, key, certificate))
    fresh = [("grpc.use_local_subchannel_pool", 1)]
    credentials = grpc.ssl_channel_credentials(*pems)
    with triton.InferenceServerClient(address, creds=credentials, channel_args=fresh) as client:
        try:
            return client.is_model_ready("digits")
        except triton.InferenceServerException:
            return False


def test_tls_and_a_renewed_certificate(golden_path, tmp_path, logged):
    authority, cert, key = issue(tmp_path, "server")
    stranger, new_cert, new_key = issue(tmp_path, "new")
    with running({"digits": golden_path}, tls_cert=cert, tls_key=key, reload_interval=0) as sidecar:
        assert connects(sidecar.address, authority)
        assert not connects(sidecar.address, stranger)
        assert refusal(sidecar.client.is_server_live)[0] == "UNAVAILABLE"
        new_cert.replace(cert)
        sidecar.reload()
        assert connects(sidecar.address, authority)
        new_key.replace(key)
        sidecar.reload()
        assert connects(sidecar.address, stranger)
    assert "the old certificate stays" in logged()[1][0]["message"]


def test_an_expired_certificate_is_refused_and_one_that_expires_is_reported(
    golden_path, tmp_path, monkeypatch
):
    now, day = datetime.now(UTC), timedelta(days=1)
    _, old_cert, old_key = issue(tmp_path, "old", not_after=now - day)
    authority, cert, key = issue(tmp_path, "server", not_after=now + day)
    expired = running({"digits": golden_path}, tls_cert=old_cert, tls_key=old_key)
    with pytest.raises(InputError, match="has expired"), expired:
        pass
    with running({"digits": golden_path}, tls_cert=cert, tls_key=key, reload_interval=0) as sidecar:
        for days, stale in ((1.1, 1), (0.9, 0)):
            clock = SimpleNamespace(time=(now + days * day).timestamp)
            monkeypatch.setattr(module, "time", clock)
            assert sidecar.metric("nccr_credentials_stale") == stale
        old_cert.replace(cert)
        old_key.replace(key)
        sidecar.reload()
        assert connects(sidecar.address, authority)
        assert sidecar.metric("nccr_credentials_stale") == 1


def test_a_revocation_that_fails_is_reported(golden_path, tmp_path, clean):
    path, first = tmp_path / "tokens", {"authorization": f"Bearer {FIRST}"}
    path.write_text(FIRST)
    with running({"digits": golden_path}, token_file=path, reload_interval=0) as sidecar:
        path.write_text("# None.")
        sidecar.reload()
        assert sidecar.metric("nccr_credentials_stale") == 1
        path.write_text(f"{SECOND}  # The new one.")
        sidecar.reload()
        assert sidecar.metric("nccr_credentials_stale") == 0
        assert refusal(sidecar.infer, clean, headers=first)[0] == "UNAUTHENTICATED"


@pytest.mark.parametrize(
    ("content", "second_works"),
    [
        (b"", False),
        (None, False),
        (f"{SECOND}\noops".encode(), True),
        (f"{SECOND}  # Zoë's.".encode("latin-1"), True),
        (SECOND.encode("utf-16"), False),
    ],
)
def test_a_removed_token_stops_working_though_the_file_is_unusable(
    golden_path, tmp_path, content, second_works
):
    def works(token):
        try:
            return sidecar.client.is_model_ready(
                "digits", headers={"authorization": f"Bearer {token}"}
            )
        except triton.InferenceServerException:
            return False

    (path := tmp_path / "tokens").write_text(f"{FIRST}\n{SECOND}")
    with running({"digits": golden_path}, token_file=path, reload_interval=0) as sidecar:
        path.unlink()
        if content is not None:
            path.write_bytes(content)
        sidecar.reload()
        assert (works(FIRST), works(SECOND)) == (False, second_works)


def test_mutual_tls(golden_path, tmp_path):
    authority, cert, key = issue(tmp_path, "server")
    clients, *known = issue(tmp_path, "client")
    _, *unknown = issue(tmp_path, "stranger")
    options = {"tls_cert": cert, "tls_key": key, "tls_client_ca": clients}
    with running({"digits": golden_path}, **options) as sidecar:
        assert connects(sidecar.address, authority, *known)
        assert not connects(sidecar.address, authority, *unknown)
        assert not connects(sidecar.address, authority)


def test_tls_to_the_upstream_which_never_sees_the_sidecars_token(golden_path, tmp_path, clean):
    authority, cert, key = issue(tmp_path, "upstream")
    (tmp_path / "tokens").write_text(FIRST)
    heard = {}

    def note(request, context):
        heard.update(context.invocation_metadata())
        return zeros(request, context)

    credentials = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())])
    options = {"upstream_ca": authority, "token_file": tmp_path / "tokens"}
    with (
        scripted(note, credentials=credentials) as address,
        running({"digits": golden_path}, upstream=address, **options) as sidecar,
    ):
        sidecar.infer(clean, headers={"authorization": f"Bearer {FIRST}", "tenant": "a"})
    assert heard.keys() & {"authorization", "tenant"} == {"tenant"}


def test_a_token_guards_all_but_health_and_can_be_changed(golden_path, tmp_path, clean):
    path = tmp_path / "tokens"
    path.write_text(f"# Ours.\r\n{FIRST}\r\n", "utf-8-sig")
    first, second = ({"authorization": f"Bearer {token}"} for token in (FIRST, SECOND))
    ends = queue.SimpleQueue()
    with running({"digits": golden_path}, token_file=path, reload_interval=0.02) as sidecar:
        client = sidecar.client
        assert client.is_server_ready()
        for headers in (None, second, {"authorization": FIRST}, {"authorization": "Bearer "}):
            assert refusal(infer, client, clean, headers=headers)[0] == "UNAUTHENTICATED"
        assert refusal(client.get_model_metadata, "digits")[0] == "UNAUTHENTICATED"
        client.start_stream(lambda result, error: ends.put(error), headers=first)
        client.async_stream_infer("digits", tensors(clean))
        assert ends.get(timeout=60) is None

        path.write_text(SECOND)

        def is_changed():
            try:
                return client.is_model_ready("digits", headers=second)
            except triton.InferenceServerException:
                return False

        eventually(is_changed)
        client.async_stream_infer("digits", tensors(clean))
        assert "UNAUTHENTICATED" in ends.get(timeout=60).status()


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("token_file", b"\n", "holds no token"),
        ("token_file", b"secret", "line 1 of .* is not a token"),
        ("token_file", FIRST.encode("utf-16"), "is not UTF-8 text; save it as UTF-8"),
        ("token_file", FIRST.encode("utf-16-le"), "line 1 of .* in a UTF-8 file"),
        ("token_file", None, "cannot read"),
        ("tls_key", b"nonsense", "not a PEM certificate and its unencrypted key"),
        ("tls_client_ca", b"", "holds no PEM certificate"),
    ],
)
def test_a_bad_file_stops_the_start(golden_path, tmp_path, option, content, message):
    _, cert, key = issue(tmp_path, "server")
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    options = {"tls_cert": cert, "tls_key": key, option: tmp_path / "bad"}
    with pytest.raises(InputError, match=message), running({"digits": golden_path}, **options):
        pass
