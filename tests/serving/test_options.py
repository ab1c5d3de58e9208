from pathlib import Path

import pytest

from nccr import InputError
from nccr.serving.options import ServeOptions


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": 0}, "sample must be a number from"),
        ({"scoring_deadline": float("nan")}, "scoring_deadline must be a number from"),
        ({"sample": 0.5, "mode": "enforce", "on_error": "open"}, "--mode enforce forbids"),
        ({"scoring": "after", "on_error": "closed"}, "--on-error closed forbids"),
        ({"tls_client_ca": Path("ca")}, "needs --tls-cert"),
        ({"upstream": "http://127.0.0.1:9000"}, "give --http-port too"),
        ({"upstream": "127.0.0.1:9000", "http_port": 8000}, "HTTP address too"),
        ({"upstream": ["127.0.0.1:9000", "127.0.0.1:9001"]}, "one gRPC address"),
        ({"http_port": 8001}, "are both 8001"),
        ({"log_header": ["Authorization"]}, "clients' secrets"),
        ({"upstream": "127.0.0.1"}, "takes the HOST:PORT"),
        ({"upstream": "localhost:8001"}, "own address"),
        ({"pass_through": ["other"]}, "needs --upstream"),
        ({"metrics_host": ""}, "--metrics-host is empty"),
        ({"port": 8002}, "are both 8002"),
    ],
)
def test_options_that_cannot_work(options, message):
    with pytest.raises(InputError, match=message):
        ServeOptions(**options)


def test_only_an_unguarded_port_beyond_loopback_is_open_to_strangers():
    assert not ServeOptions().is_open_to_strangers
    assert not ServeOptions(host="::1").is_open_to_strangers
    assert ServeOptions(host="0.0.0.0").is_open_to_strangers
    assert not ServeOptions(host="0.0.0.0", token_file=Path("tokens")).is_open_to_strangers


def test_opening_the_grpc_port_does_not_open_the_metrics():
    assert ServeOptions(host="0.0.0.0").metrics_host == "127.0.0.1"
