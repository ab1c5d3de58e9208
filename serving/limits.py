"""The limits that bound the sidecar's memory."""

MAX_REQUEST_ROWS = 4096
MAX_BATCH_ROWS = 64
"""Requests are merged up to this many rows. A larger request runs in slices."""
MAX_QUEUED_REQUESTS = 1024
MAX_OPEN_REQUESTS = 4096
"""This counts the requests of all models, including those that wait for the upstream."""
MESSAGES_HELD = 4
"""The open requests may add up to this many times the largest message, and so may each queue."""
MAX_READS = 8
"""How many messages of unary calls are received at once."""
MAX_UNREAD_CALLS = 128
WINDOWS_IN_A_MESSAGE = 8
"""A call that waits to be read may send the largest message divided by this."""
MAX_STREAM_REQUESTS = 32
"""How many requests may be open on one stream. Later ones wait unread."""

MAX_UPLOAD_SECONDS = 60
"""For the body of an HTTP request."""

MAX_DECODING_REQUESTS = 256
MAX_DECODING_SECONDS = 30
MAX_DECODING_THREADS = 4
"""Each may hold a picture at its own size."""

MAX_FIELDS = 8192
MAX_TYPED_BYTES = 16 * 2**20
"""A message's JSON, or its fields other than floats and bytes. Parsing makes those far larger."""
MAX_CLASSIFICATIONS = 2**16
"""A request's rows times its `class_count`, since each of those is a string to format."""

REMEMBERED_ROWS = 2**15
REMEMBERED_FLAGGED_ROWS = 2**13
FOLLOWED_CHAINS = 2**10
"""Chains of near-duplicates whose latest rows are kept, at up to 17 KiB each."""
MAX_PENDING_OBSERVATIONS = 8192
"""From one worker to the supervisor."""
MAX_PENDING_LINES = 4096
MAX_PENDING_QUARANTINE_BYTES = 32 * 2**20
