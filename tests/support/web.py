"""Plain HTTP calls to a server on loopback."""

import http.client
import json
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype

INFER = "/v2/models/digits/infer"


class Answer(NamedTuple):
    code: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def output(self, name):
        return next(output["data"] for output in self.json["outputs"] if output["name"] == name)


def call(url, path=INFER, body=None, headers=None, *, method=None, tls=None):
    """A dictionary is sent as JSON. The path goes out as it is written."""
    host = urlsplit(url).netloc
    connection = (
        http.client.HTTPSConnection(host, timeout=60, context=tls)
        if tls
        else http.client.HTTPConnection(host, timeout=60)
    )
    content = json.dumps(body) if isinstance(body, dict) else body
    with closing(connection):
        connection.request(
            method or ("GET" if body is None else "POST"), path, content, headers or {}
        )
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def document(x, *outputs, **fields):
    tensor = {"name": "image", "datatype": "FP32", "shape": x.shape, "data": x.ravel().tolist()}
    wanted = {"outputs": [{"name": name} for name in outputs]} if outputs else {}
    return {"inputs": [tensor], **wanted, **fields}


def triton_client(url):
    return triton.InferenceServerClient(url.removeprefix("http://"))


def triton_infer(client, x, *outputs, binary=True, model="digits", name="image", **options):
    tensor = triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype))
    tensor.set_data_from_numpy(x, binary)
    wanted = [triton.InferRequestedOutput(output, binary) for output in outputs]
    return client.infer(model, [tensor], outputs=wanted or None, **options)
