"""What bounds the sidecar's memory."""

MAX_MESSAGE_BYTES = 128 * 2**20
"""gRPC's own 4 MiB is too little for seven ImageNet rows."""
MAX_REQUEST_ROWS = 4096
MAX_BATCH_ROWS = 64
"""Requests are merged up to this many rows. A larger request runs by itself."""
MAX_QUEUED_REQUESTS = 1024
MAX_QUEUED_BYTES = 512 * 2**20
