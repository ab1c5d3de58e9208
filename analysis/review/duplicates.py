"""Sort rows into near-duplicates as they arrive."""

import numpy as np

from ...detector.tensors import Array


class Originals:
    """The rows that resemble no earlier one."""

    def __init__(self) -> None:
        self._numbers: list[int] = []
        self._signatures = self._squares = np.zeros(0)

    def original_of(self, number: int, signature: Array) -> int:
        """The nearest of them that lies within 1 of this row. If none does, the row becomes one."""
        count, square = len(self._numbers), float(signature @ signature)
        if count:
            distances = self._squares[:count] - 2 * (self._signatures[:count] @ signature) + square
            if distances.min() < 1:
                return self._numbers[distances.argmin()]
        if count == len(self._squares):
            self._signatures = np.resize(self._signatures, (2 * count + 1, len(signature)))
            self._signatures = self._signatures.astype(signature.dtype)
            self._squares = np.resize(self._squares, 2 * count + 1)
        self._signatures[count], self._squares[count] = signature, square
        self._numbers.append(number)
        return number
