"""The first half of `fit`: open the model and the data, split the rows, and size the noise."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.calibration import Calibration
from ...detector.graph.load import Model
from ...detector.graph.symbols import Symbol
from ...detector.range_gate import RangeGate
from ...detector.runtime.options import RuntimeOptions
from ...toolkit.classifier import Classifier
from ...toolkit.data.dataset import Dataset
from ...toolkit.data.domain import Domain
from ...toolkit.data.labels import Labels
from ...toolkit.data.opening import SAMPLE_ROWS, open_classifier, settle_preprocessing
from ...toolkit.data.preprocessing_search import (
    LEAST_TRIAL_ROWS,
    TRIAL_ROWS,
    USUAL_LEVELS,
    is_guessing_levels,
)
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.table_domain import TableDomain
from ...toolkit.data.table_survey import TableSurvey, survey_table
from ...toolkit.noise import choose_scale
from ...toolkit.progress import Progress
from .budget import CLEAN_ROWS, PREPROCESSING, TRIALS, TimeBudget, seconds_of
from .mistakes import refuse_wrong_scale
from .options import FitOptions
from .scorer import fit_gate
from .split import RowSplit, fewest_rows, most_rows, split_each_class, split_rows
from .survey import DistinctRows, draw_distinct_rows

_TRIAL_ROWS, _LEAST_TRIAL_ROWS = 64, 12
_TABLE_NOISE = 0.25
"""In standard deviations."""
_CLEAN_PASS = 1.2
"""What a probe costs without its copies, as a multiple of the model."""


@dataclass(frozen=True)
class FitSetup:
    """What `fit` knows before it builds the probe."""

    classifier: Classifier
    data: Dataset
    labels: Labels
    split: RowSplit
    digests: RowSplit
    domain: Domain
    gate: RangeGate
    scales: list[float]
    """Of the noise, one for each copy."""
    row_shape: tuple[int, ...]
    """The largest."""
    trial: Batch
    """A few dozen training rows."""
    warnings: list[str]
    table: TableSurvey | None = None


def prepare(
    source: Path | Model,
    given: Data,
    options: FitOptions,
    runtime: RuntimeOptions,
    budget: TimeBudget,
    rng: np.random.Generator,
    progress: Progress,
) -> FitSetup:
    progress("Studying the model", 0, 1)
    asked, selection = options.preprocessing, options.selection.to("held out")
    classifier, data = open_classifier(
        source, given, asked, selection, runtime, input=options.input, output=options.output
    )
    labels = classifier.labels(data, options.classes)
    first, _ = next(data.scan(limit=1))
    reading, forward = (
        min(seconds_of(work) for _ in range(3))
        for work in (lambda: data.sample(first), lambda: classifier.logits(classifier.sample[:1]))
    )
    # A second opinion costs about one pass. Beside one, a large model's copies cost far less.
    copies = max(len(options.noise), 1) * options.copies
    budget.row_seconds = reading + forward * (_CLEAN_PASS + copies + (not classifier.is_large))
    order = rng.permutation(len(data))
    if classifier.path:
        # Scales that are nearly as good take many rows to tell apart.
        more = 3 if is_guessing_levels(data, asked) else 1
        count = more * budget.rows(PREPROCESSING, least=LEAST_TRIAL_ROWS, most=TRIAL_ROWS, runs=4)
        # The rows that come last go neither to calibration nor to the held-out part, unless all are
        # few.
        data = settle_preprocessing(classifier, data, asked, labels, order[-count:])
    progress("Studying the model", 1, 1)

    fpr = options.fpr
    most = budget.rows(CLEAN_ROWS, least=fewest_rows(fpr), most=most_rows(fpr))
    if table := survey_table(classifier, data, order, progress):
        order, most = table.rare_first(), most_rows(fpr)  # Its rows cost next to nothing.
    found = draw_distinct_rows(data, most, order, progress)
    places = split_rows(len(found.rows), fpr, problem=data.skipped_text())
    if table:
        places = split_each_class(table.classes_of(found.rows), rng)
    split = places.of(found.rows)
    count = budget.rows(TRIALS, least=_LEAST_TRIAL_ROWS, most=_TRIAL_ROWS, runs=len(USUAL_LEVELS))
    few = split.training[:count]
    if not table:
        refuse_wrong_scale(data, found, few, labels, classifier.logits)
    gate, dtype = _gate(found, places, fpr), classifier.model_spec.input.dtype
    domain = TableDomain.over(table.columns, dtype) if table else data.domain(split.training)
    domain.unit_sizes("epsilon", options.epsilon)
    warnings = [*classifier.warnings, *labels.notes]
    if len(found.rows) == most < min(len(data), most_rows(fpr)):
        warnings.append(
            f"The budget allowed for {most:,} of the {len(data):,} rows; raise --budget."
        )

    trial = data.sample(few)
    classifier.sample = trial[:SAMPLE_ROWS]
    scales = domain.unit_sizes("noise", options.noise or [_TABLE_NOISE] * bool(table)) or [
        choose_scale(lambda x: classifier.logits(trial.holding(x)), trial.x, domain, rng)
    ]
    return FitSetup(
        *(classifier, data, labels, split, places.of(found.digests), domain, gate),
        scales=scales * options.copies,
        row_shape=found.row_shape,
        trial=trial,
        warnings=warnings,
        table=table,
    )


def _gate(found: DistinctRows, places: RowSplit, fpr: float) -> RangeGate:
    gate = fit_gate(found.lowest[places.training], found.highest[places.training])
    # Rows of mixed scales would fail calibration, so try that now, before the long work.
    ends = (Symbol.rows(end[places.calibration, None]) for end in (found.lowest, found.highest))
    Calibration.of(np.where(gate.excess(*ends).numpy()[:, 0] > 0, inf, 0), fpr)
    return gate
