"""Tell a retry from a new row."""

from collections import OrderedDict

_MEMORY_SECONDS = 3600


class Recent:
    """The last `capacity` distinct keys. One that stays away for an hour is new again."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._seen: OrderedDict[bytes, float] = OrderedDict()

    def is_new(self, key: bytes, now: float) -> bool:
        before = self._seen.pop(key, None)
        self._seen[key] = now
        if len(self._seen) > self._capacity:
            self._seen.popitem(last=False)
        return before is None or now - before > _MEMORY_SECONDS
