"""The clean rows that an evaluation starts from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.errors import InputError
from ...detector.range_gate import RangeGate
from ...detector.tensors import Array
from ...toolkit.classifier import Classifier
from ...toolkit.data.dataset import Dataset, Distinct
from ...toolkit.data.labels import Labels, map_labels
from ...toolkit.data.opening import SAMPLE_ROWS, open_for_bundle
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.table_domain import TableDomain
from ...toolkit.data.table_survey import survey_table
from ...toolkit.harmless import corruptions
from ...toolkit.modalities.base import Corruption
from ...toolkit.progress import Progress
from ...training.fitting.attack_results import AttackSources
from ...training.fitting.budget import TimeBudget, seconds_of
from ...training.fitting.reader import ProbeReader
from .options import EvaluateOptions
from .verdicts import Verdicts

MIN_ROWS, MAX_ROWS = 50, 10_000
MAX_TABLE_ROWS = 200_000
"""A table's rows cost little, and its rare class needs many."""

_CLEAN_SHARE, _CORRUPTED_SHARE = 0.1, 0.1
_CORRUPTED_ROWS = 2000


@dataclass(frozen=True)
class Corrupted:
    """The verdicts under one harmless change."""

    corruption: Corruption
    verdicts: Verdicts
    """On the first of the clean rows."""


class EvaluationSet:
    """A bundle, the rows of the data that are new to it, and its verdicts on them."""

    def __init__(
        self, detector: Detector, data: Data, options: EvaluateOptions, progress: Progress
    ) -> None:
        self.detector, self.bundle, self.given = detector, bundle_of(detector), data
        self.rng, self.budget = np.random.default_rng(options.seed), TimeBudget(options.budget)
        self.seed, self.selection = options.seed, options.selection.to("held out")
        self.class_names: Sequence[str] = options.classes or self.bundle.recipe.get("classes", ())
        self.data = open_for_bundle(detector, data, self.selection, labels=True)
        self.reader = ProbeReader(self.data, probe_of(detector), progress)
        self.labels = self.labels_of(self.data)
        self.left_out: Counter[str] = Counter()
        self.classifier = Classifier.of_bundle(self.bundle, self.reader.probe.runtime)
        self.rows = self._fresh_rows()
        """In random order."""
        parts = self.reader.clean("Judging clean rows", self.rows)
        self.clean = Verdicts.join([Verdicts.of(statistics, self.bundle) for statistics in parts])
        self._refuse_unless_clean()
        self.sources = AttackSources.of(self.rows, self.clean.prediction, self.labels.indices)
        self.common_class: int | None = None
        """For a table, the class that attacks aim at from all the others."""
        self.domain = self._table_domain(progress) or self.data.domain(self.rows)
        self.classifier.sample = self.data.sample(self.rows[:SAMPLE_ROWS])

    def labels_of(self, data: Dataset) -> Labels:
        classes, known = self.bundle.probe.model_spec.classes, self.bundle.class_names
        return map_labels(
            data.labels, len(data), classes, self.class_names, known, data.class_order
        )

    def class_name(self, index: int) -> str:
        names = self.class_names or self.bundle.class_names
        return names[index] if names else self.labels.names.get(index, str(index))

    @property
    def fitted_range(self) -> str:
        gate = self.bundle.scorer.gate
        return f"from {gate.fitted_low:.3g} to {gate.fitted_high:.3g}"

    def corrupted(self) -> list[Corrupted]:
        chosen = corruptions(self.domain, self.bundle.recipe["scale"], self.rng)
        count = self.budget.rows(
            _CORRUPTED_SHARE, least=MIN_ROWS, most=_CORRUPTED_ROWS, runs=len(chosen)
        )
        found = []
        for each in chosen:
            statistics = self.reader.changed(f"Judging {each.name}", self.rows[:count], each.change)
            found.append(Corrupted(each, Verdicts.of(statistics, self.bundle)))
        return found

    def _table_domain(self, progress: Progress) -> TableDomain | None:
        """An older bundle lacks a description of its table, so these rows give one."""
        table = self.bundle.table
        if not table and (survey := survey_table(self.classifier, self.data, self.rows, progress)):
            table = survey.columns
        if not table:
            return None
        common = self.bundle.recipe.get("common_class", np.bincount(self.clean.prediction).argmax())
        if len(rare := self.sources[self.sources.classes != common]):
            self.common_class, self.sources = int(common), rare
        return TableDomain.over(table, self.classifier.model_spec.input.dtype)

    def _refuse_unless_clean(self) -> None:
        """A detector that flags everything catches every attack."""
        flagged = np.mean(self.clean.p_value <= self.detector.fpr)
        if flagged <= (1 + self.detector.fpr) / 2:
            return
        outside = 2 * np.mean(self.clean.head == RangeGate.name) > flagged
        raise InputError(
            f"the bundle flags {flagged:.0%} of the rows that should be clean, so no figure would "
            "mean anything; "
            + (
                f"they are out of range, so scale them as at fit, {self.fitted_range}"
                if outside
                else "check their preprocessing, and give attacked rows as --samples"
            )
        )

    def _fresh_rows(self) -> Array:
        """A row that shaped the heads or the threshold would flatter them."""
        known = np.concatenate([self.bundle.trained_on, self.bundle.calibrated_on])
        seen, most = Distinct(), MAX_ROWS
        kept: list[int] = []
        for rows, batch in self.data.scan(self.rng.permutation(len(self.data))):
            if not self.budget.row_seconds:
                read_one = partial(self.reader.probe.read, batch[:1])
                self.budget.row_seconds = min(seconds_of(read_one) for _ in range(3))
                most = self.budget.rows(_CLEAN_SHARE, least=4 * MIN_ROWS, most=MAX_ROWS)
                most = MAX_TABLE_ROWS if self.bundle.table else most
            hashes = self.data.digests(batch)
            new, fitted = seen.new(hashes), np.isin(hashes, known)
            self.left_out.update(duplicate=int((~new).sum()), fitted=int((new & fitted).sum()))
            kept += rows[new & ~fitted].tolist()
            if len(kept) >= most:
                break
        if len(kept) < MIN_ROWS:
            besides = [
                f"{self.left_out['fitted']} that the bundle was fitted on"
                * bool(self.left_out["fitted"]),
                f"{self.left_out['duplicate']} duplicates" * bool(self.left_out["duplicate"]),
                f"unreadable files ({self.data.skipped_text()})" * bool(self.data.skipped),
            ]
            said = " and ".join(filter(None, besides))
            raise InputError(
                f"too few rows: evaluate needs at least {MIN_ROWS} that are new to the bundle, and "
                f"the data has {len(kept)}{f', besides {said}' * bool(said)}; give more clean rows"
            )
        return np.array(kept[:most])
