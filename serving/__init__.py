"""The sidecar: `grpc` and `http` receive requests, `dataplane` answers, `monitoring` watches."""

import os

# gRPC reads this when it is imported. It would otherwise print a line for each failed handshake.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
