"""A gRPC server on loopback that answers ModelInfer as a test tells it to."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc


@contextmanager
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

    server = grpc.server(ThreadPoolExecutor(8))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Servicer(), server)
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


def reply(raw, shape, name="logits", datatype="FP32"):
    output = {"name": name, "datatype": datatype, "shape": shape}
    return service_pb2.ModelInferResponse(outputs=[output], raw_output_contents=[raw])


def zeros(request, context):
    rows = request.inputs[0].shape[0]
    return reply(bytes(40 * rows), [rows, 10])
