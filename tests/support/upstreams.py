"""Model servers on loopback that answer as a test tells them to."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc


def scripted(answer, port=0, credentials=None, has=None):
    """Yields its address. `answer` and `has`, for ModelReady, take the request and its context."""

    class Servicer(service_pb2_grpc.GRPCInferenceServiceServicer):
        def ServerReady(self, request, context):
            return service_pb2.ServerReadyResponse(ready=True)

        def ModelReady(self, request, context):
            if has is None:
                context.abort(grpc.StatusCode.UNIMPLEMENTED, "")
            return service_pb2.ModelReadyResponse(ready=has(request, context))

        def ModelInfer(self, request, context):
            return answer(request, context)

        def ModelStreamInfer(self, requests, context):
            for request in requests:
                yield service_pb2.ModelStreamInferResponse(infer_response=answer(request, context))

    server = grpc.server(ThreadPoolExecutor(8))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Servicer(), server)
    return _listening(server, port, credentials)


@contextmanager
def _listening(server, port=0, credentials=None):
    wanted = f"127.0.0.1:{port}"
    port = (
        server.add_secure_port(wanted, credentials)
        if credentials
        else server.add_insecure_port(wanted)
    )
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


def raw_server(handle):
    """Takes any method. `handle` gets its name, messages and context, and yields bytes."""

    class Anything(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.stream_stream_rpc_method_handler(partial(handle, details.method))

    limits = [("grpc.max_receive_message_length", -1)]
    return _listening(grpc.server(ThreadPoolExecutor(8), [Anything()], options=limits))


@contextmanager
def http_server(handle):
    """Yields its URL. `handle` gets a request and its body, and gives a code, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            code, headers, answer = (
                (200, {}, b"") if self.path.endswith("/ready") else handle(self, body)
            )
            self.send_response(code)
            for item in (headers | {"Content-Length": len(answer)}).items():
                self.send_header(*item)
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def reply(raw, shape, name="logits", datatype="FP32"):
    output = {"name": name, "datatype": datatype, "shape": shape}
    return service_pb2.ModelInferResponse(outputs=[output], raw_output_contents=[raw])


def zeros(request, context):
    rows = request.inputs[0].shape[0]
    return reply(bytes(40 * rows), [rows, 10])
