"""Harmless changes to clean rows. A detector that never saw them takes them for attacks."""

import numpy as np

from ..detector.tensors import Array
from .data.domain import Domain
from .modalities.base import Change, Corruption


def harmless_changes(domain: Domain, scale: float, rng: np.random.Generator) -> dict[str, Change]:
    """What `fit` learns to pass. `scale` is that of the noise that begins to move the model."""
    limit, heavy = domain.modality.noise_limit(scale), domain.modality.heavy_noise

    def noise(least: float, most: float) -> Change:
        def add(unit: Array) -> Array:
            sizes = rng.uniform(least, most, (len(unit),) + (1,) * (unit.ndim - 1))
            return np.asarray(unit + sizes * rng.standard_normal(unit.shape, np.float32))

        return domain.on_rows(add)

    return {
        "noise": noise(limit / 8, limit),
        "retouching": domain.on_rows(lambda unit: domain.modality.retouch(unit, rng)),
        **({"heavy noise": noise(limit, heavy)} if heavy else {}),
    }


def corruptions(domain: Domain, scale: float, rng: np.random.Generator) -> list[Corruption]:
    """What `evaluate` tries: changes of stated sizes, some of them harsher than `fit` saw."""
    modality, limit = domain.modality, domain.modality.noise_limit(scale)

    def noise(size: float) -> Corruption:
        name = f"Noise {domain.describe(size)}"
        mild = size <= max(limit, modality.heavy_noise)
        return Corruption(name, lambda x: x + size * rng.standard_normal(x.shape), mild)

    found = [*modality.corruptions(), *(noise(limit * step) for step in modality.noise_steps)]
    return [each._replace(change=domain.on_rows(each.change)) for each in found]
