"""The gRPC sidecar."""

import os

# Read when grpc is imported. It would otherwise print a line for each stranger's failed handshake.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
