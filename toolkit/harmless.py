"""Harmless changes to clean rows. A detector that never saw them takes them for attacks."""

from functools import partial

import numpy as np

from ..detector.tensors import Array
from .data.domain import Domain
from .data.table_domain import TableDomain
from .modalities.base import Change, Corruption
from .modalities.tables.changes import jittered, rounded, shifted

_TABLE_NOISE = 0.02
"""In standard deviations. A fifth of the smallest attack that `fit` makes on a table."""


def harmless_changes(domain: Domain, scale: float, rng: np.random.Generator) -> dict[str, Change]:
    """What `fit` learns to pass. `scale` is that of the noise that begins to move the model."""
    if isinstance(domain, TableDomain):
        return {
            "noise": partial(jittered, table=domain.table, size=_TABLE_NOISE, rng=rng),
            "rounding": partial(rounded, table=domain.table, places=3),
        }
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
    if isinstance(domain, TableDomain):
        return _table_corruptions(domain, rng)
    modality, limit = domain.modality, domain.modality.noise_limit(scale)

    def noise(size: float) -> Corruption:
        name = f"Noise {domain.describe(size)}"
        mild = size <= max(limit, modality.heavy_noise)
        return Corruption(name, lambda x: x + size * rng.standard_normal(x.shape), mild)

    found = [*modality.corruptions(), *(noise(limit * step) for step in modality.noise_steps)]
    return [each._replace(change=domain.on_rows(each.change)) for each in found]


def _table_corruptions(domain: TableDomain, rng: np.random.Generator) -> list[Corruption]:
    table = domain.table
    return [
        Corruption("Rounded to 3 digits", partial(rounded, table=table, places=3)),
        Corruption("Rounded to 2 digits", partial(rounded, table=table, places=2), mild=False),
        *(
            Corruption(
                f"Noise {size} SD",
                partial(jittered, table=table, size=size, rng=rng),
                mild=size <= _TABLE_NOISE,
            )
            for size in (_TABLE_NOISE, 0.1)
        ),
        Corruption("Drift 0.1 SD", partial(shifted, table=table, size=0.1), mild=False),
    ]
