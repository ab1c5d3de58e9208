"""The user's own attacked or triggered samples."""

import numpy as np

from ...detector.errors import InputError
from ...detector.range_gate import RangeGate
from ...detector.runtime.session import GraphError
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.data.opening import open_for_bundle
from ...toolkit.data.readers.formats import Data
from .evaluation_set import EvaluationSet
from .outcomes import AttackGallery, AttackOutcome
from .verdicts import Verdicts

FAMILY = "Yours"


def judge_samples(
    eval_set: EvaluationSet, name: str, given: Data
) -> tuple[AttackOutcome, list[str]]:
    """Labels are the true classes, and a row that keeps its class has failed. Also gives notes."""
    gallery, parts, tried, outside = AttackGallery(eval_set.domain), [], 0, 0
    learnt = 0
    try:
        data = open_for_bundle(eval_set.detector, given, labels=True)
        labels = eval_set.labels_of(data)
        for listed, whole in data.scan():
            # A marked attack that fit --reviewed learnt from would flatter the bundle.
            fresh = ~np.isin(data.digests(whole), eval_set.bundle.trained_on)
            learnt += int((~fresh).sum())
            if not fresh.any():
                continue
            rows, batch = listed[fresh], whole[fresh]
            verdicts = Verdicts.of(eval_set.reader.probe.read(batch), eval_set.bundle)
            fooled = verdicts.prediction != labels.indices[rows]
            gallery.add(batch.x[fooled])
            parts.append(verdicts[fooled])
            tried += len(rows)
            outside += int((verdicts.head == RangeGate.name).sum())
            eval_set.reader.progress(f"Judging the samples {name!a}", int(rows[-1]) + 1, len(data))
        if not tried:
            raise InputError("the bundle learnt from all of these rows; give others")
        if 2 * outside > tried:
            raise InputError(
                f"{outside:,} of the {tried:,} rows are out of range, and would be caught for that "
                f"alone; scale them as the clean rows are, {eval_set.fitted_range}"
            )
    except (InputError, GraphError) as error:
        raise InputError(f"--samples {name}: {error}") from error

    successes, notes = Verdicts.join(parts), [*labels.notes, *data.warnings()]
    if data.is_quarantine:
        notes.append("A quarantine holds only rows that a bundle caught, so this share flatters.")
    if learnt:
        notes.append(f"{learnt:,} rows were left out, because the bundle learnt from them.")
    if outside:
        notes.append(f"{outside:,} rows are out of range, and count as caught for that alone.")
    unknown = int(np.count_nonzero(labels.indices == UNKNOWN))
    if unknown == len(labels.indices):
        notes.append(
            "There are no labels, so every row is taken to have fooled the model. "
            "A lone subfolder is no label; a CSV list of the files can give one."
        )
    elif unknown:
        notes.append(f"Rows without a label ({unknown:,}) are taken to have fooled the model.")
    elif len(successes) < tried / 10:
        notes.append(
            f"{len(successes)} of {tried} rows fooled the model. The labels must be the true "
            "classes, and not those that the attacker wants."
        )
    return AttackOutcome(name, FAMILY, tried, successes, gallery), [
        f"{name}: {note}" for note in notes
    ]
