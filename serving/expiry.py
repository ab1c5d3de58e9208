"""When a certificate expires. The standard library tells that only of a peer's."""

import ssl
from contextlib import suppress
from pathlib import Path

_ROUNDS = 3
_EXPIRED = 10
"""OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED."""


def expiry_of(server: ssl.SSLContext, chain: Path) -> float | None:
    """Seconds since 1970: 0 if it has passed, and None if the chain does not verify by itself.

    `server` holds the chain and its key, and shakes hands in memory with a client that trusts it.
    """
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname = False
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    asking, answering = client.wrap_bio(back, there), server.wrap_bio(there, back, server_side=True)
    try:
        client.load_verify_locations(chain)
        for side in (asking, answering) * _ROUNDS:
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except OSError as error:
        return 0 if getattr(error, "verify_code", None) == _EXPIRED else None
    return ssl.cert_time_to_seconds(str((asking.getpeercert() or {})["notAfter"]))
