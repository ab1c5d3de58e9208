"""Decode the picture and sound files of requests, on threads that hold up nothing else."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from ...detector.preprocessing.decoding import FileDecoder
from ...detector.tensors import Array
from ..errors import OverloadedError, Status, StatusError, TooLargeError
from ..limits import MAX_DECODING_REQUESTS, MAX_DECODING_SECONDS
from .admission import Admission
from .api import EncodedInputs, InferenceRequest


class DecodingPool:
    """Each request has one file in the queue at a time, so a long one takes turns with the rest."""

    def __init__(self, admission: Admission, *, threads: int, max_bytes: int) -> None:
        self._admission, self._max_bytes = admission, max_bytes
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="nccr-decode")
        self._requests = 0

    async def decode(
        self, inputs: EncodedInputs, decoder: FileDecoder, request: InferenceRequest
    ) -> Array:
        """The guarded input. Its bytes are added to the request's size."""
        if self._requests >= MAX_DECODING_REQUESTS:
            raise OverloadedError("nccr: too many files wait to be decoded; retry later")
        self._requests += 1
        try:
            async with asyncio.timeout(MAX_DECODING_SECONDS):
                return await self._decode(inputs, decoder, request)
        except TimeoutError:
            raise StatusError(
                Status.DEADLINE_EXCEEDED,
                f"nccr: the files were not decoded within {MAX_DECODING_SECONDS} s; "
                "send fewer or smaller ones",
            ) from None
        finally:
            self._requests -= 1

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _decode(
        self, inputs: EncodedInputs, decoder: FileDecoder, request: InferenceRequest
    ) -> Array:
        loop, rows = asyncio.get_running_loop(), []
        for number, file in enumerate(inputs.files):
            row = await loop.run_in_executor(self._threads, decoder.row, file, number)
            if row.nbytes * len(inputs.files) > self._max_bytes:
                raise TooLargeError("the size of the decoded files", self._max_bytes)
            self._admission.grow(row.nbytes)
            request.size += row.nbytes
            rows.append(row)
        return await loop.run_in_executor(self._threads, decoder.joined, rows)
