"""What bounds the sidecar's memory."""

MAX_REQUEST_ROWS = 4096
MAX_BATCH_ROWS = 64
"""Requests are merged up to this many rows. A larger request runs in slices."""
MAX_QUEUED_REQUESTS = 1024
MAX_OPEN_REQUESTS = 4096
"""Over all models, those that wait for the upstream included."""
MESSAGES_HELD = 4
"""Open requests may come to this many of the largest message, and so may each queue."""
MAX_READS = 8
"""Messages of plain calls that are received at once."""
MAX_UNREAD_CALLS = 1024
MAX_STREAM_REQUESTS = 32
"""Open at once on one stream. Later ones wait unread."""

MAX_FIELDS = 1024
MAX_TYPED_BYTES = 16 * 2**20
"""All but the raw contents. One byte on the wire can become dozens once it is parsed."""
MAX_CLASSIFICATIONS = 2**16
"""Rows times `class_count`. Each is a string to format."""

REMEMBERED_ROWS = 2**15
REMEMBERED_FLAGGED_ROWS = 2**13
MAX_PENDING_LINES = 4096
MAX_PENDING_QUARANTINE_BYTES = 32 * 2**20
