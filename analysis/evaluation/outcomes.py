"""What came of one attack, or of one set of the user's samples."""

from dataclasses import dataclass, field

import numpy as np

from ...detector.tensors import Array
from ...toolkit.data.domain import Domain
from .verdicts import Verdicts

EXAMPLES = 4


@dataclass(frozen=True)
class AttackExample:
    """One success. Its rows are in unit space."""

    after: Array
    before: Array | None = None


@dataclass
class AttackGallery:
    """Keeps the first few successes, and the size of each one's change."""

    domain: Domain
    examples: list[AttackExample] = field(default_factory=list)
    sizes: list[tuple[float, float, int]] = field(default_factory=list)
    """L-infinity, L2 and L0, in unit space."""

    @property
    def median_size(self) -> dict[str, float] | None:
        if not self.sizes:
            return None
        linf, l2, l0 = np.median(self.sizes, axis=0).tolist()
        return {"linf": self.domain.stated(linf), "l2": self.domain.stated(l2), "l0": l0}

    def add(self, after: Array, before: Array | None = None) -> None:
        moved = self.domain.to_unit(after)
        for row in range(len(moved)):
            start = None if before is None else self.domain.to_unit(before[row : row + 1])[0]
            if len(self.examples) < EXAMPLES:
                self.examples.append(AttackExample(moved[row].copy(), start))
            if start is not None:
                change = np.abs(moved[row] - start)
                changed = int(np.count_nonzero(change > 1e-6))
                self.sizes.append((float(change.max()), float(np.linalg.norm(change)), changed))


@dataclass(frozen=True)
class AttackOutcome:
    """What came of one attack."""

    name: str
    family: str
    tried: int
    successes: Verdicts
    gallery: AttackGallery


@dataclass(frozen=True)
class Evasion:
    """What came of an adaptive attack at one epsilon."""

    attacker: str
    epsilon: float
    outcome: AttackOutcome
