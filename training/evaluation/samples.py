"""The user's own attacked or triggered samples."""

import numpy as np

from ...detector.errors import InputError
from ...detector.runtime.session import GraphError
from ..checking import open_for
from ..data.formats import Data
from ..data.labels import UNKNOWN
from .bench import Bench
from .outcomes import Gallery, Outcome
from .verdicts import Verdicts

FAMILY = "Yours"


def judge_samples(bench: Bench, name: str, given: Data) -> tuple[Outcome, list[str]]:
    """Labels are the true classes, and a row that keeps its class has failed. Also gives notes."""
    gallery, parts, tried = Gallery(bench.domain), [], 0
    try:
        data = open_for(bench.detector, given, labels=True)
        labels = bench.map_labels(data.labels, len(data))
        for rows, batch in data.scan():
            verdicts = Verdicts.of(bench.reader.probe.read(batch), bench.bundle)
            fooled = verdicts.prediction != labels.indices[rows]
            gallery.add(batch.x[fooled])
            parts.append(verdicts[fooled])
            tried += len(rows)
            bench.reader.progress(f"Judging the samples {name!a}", int(rows[-1]) + 1, len(data))
    except (InputError, GraphError) as error:
        raise InputError(f"--samples {name}: {error}") from error

    successes, notes = Verdicts.join(parts), [*labels.notes, *data.warnings()]
    if np.all(labels.indices == UNKNOWN):
        notes.append("There are no labels, so every row is taken to have fooled the model.")
    elif len(successes) < tried / 10:
        notes.append(
            f"Only {len(successes)} of {tried} rows fooled the model. The labels must be the true "
            "classes, and not those that the attacker wants."
        )
    return Outcome(name, FAMILY, tried, successes, gallery), [f"{name}: {note}" for note in notes]
