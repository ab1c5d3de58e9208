"""A Python gRPC server that does nothing. No server on grpcio can be faster."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import uvloop


class _EmptyHandler(grpc.GenericRpcHandler):
    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[bytes, bytes]":
        return grpc.unary_unary_rpc_method_handler(_nothing)


async def _nothing(request: bytes, context: object) -> bytes:
    return b""


async def _serve() -> None:
    server = grpc.aio.server(
        handlers=[_EmptyHandler()], options=[("grpc.max_receive_message_length", -1)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()


@contextmanager
def idle_server() -> Iterator[tuple[str, int]]:
    """Start the server in a child process. Yields its address and its process id."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.kill()


if __name__ == "__main__":
    uvloop.run(_serve())
