"""What `fit` measured on held-out rows, and what the user should be warned of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from ...detector.calibration import Calibration
from ...detector.probe.opinion import SecondOpinion
from ...detector.probe.statistics import LayerStatistics
from ...detector.scorer import Scorer
from ...detector.tensors import Array
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...toolkit.statistics import auroc
from .attack_results import AttackResult
from .thresholds import STEADY_RANK

Report = dict[str, Any]

WORST_CLASS = "False alarms are uneven"
MEASURED_ROWS = 30
"""The successes on held-out rows that each attack is run for, if the rows allow."""

_CHANCE_AUROC, _WEAK_SHARE = 0.7, 0.5
_MOST_THRESHOLD_NOISE = 3.0
ROWS_TO_JUDGE, _FEWEST_ALARMS = 10, 3


def share(hits: Array) -> Report:
    """How many of a boolean array are true, with an exact 95% interval for the rate."""
    count, rows = int(hits.sum()), len(hits)
    if not rows:
        return {"count": 0, "rows": 0, "rate": None, "interval": None}
    low, high = stats.binomtest(count, rows).proportion_ci()
    return {"count": count, "rows": rows, "rate": count / rows, "interval": [low, high]}


def caught_share(hits: Array) -> Report:
    """As `share`, but a handful of rows give only their count."""
    return share(hits) | ({} if len(hits) >= FEWEST_FOR_A_SHARE else {"rate": None})


def threshold_report(
    calibration: Calibration, framings: int = 1, names: Sequence[str] = ()
) -> Report:
    """The true false-alarm rate of a conformal threshold follows a beta distribution."""
    rows, rank = len(calibration.scores), calibration.rank
    interval = stats.beta.interval(0.95, rank, rows + 1 - rank)
    return {
        "fpr": calibration.fpr,
        "rows": rows,
        "interval": list(map(float, interval)),
        "framings": framings,
        "classes": [names[index] if names else str(index) for index in calibration.by_class],
    }


def threshold_noise(calibration: Calibration) -> float:
    """The factor by which two such thresholds' true rates differ once in twenty times.

    It is capped, since an allowance for a very rough threshold would excuse any loss.
    """
    freedom = 2 * calibration.rank
    return min(float(stats.f.ppf(0.95, freedom, freedom)), _MOST_THRESHOLD_NOISE)


def threshold_warnings(calibration: Calibration) -> list[str]:
    if calibration.rank >= STEADY_RANK:
        return []
    report = threshold_report(calibration)
    low, high = report["interval"]
    return [
        f"Only {report['rows']} rows set the threshold, so the true false-alarm rate may be "
        f"anywhere from {low:.2%} to {high:.2%}. Run nccr calibrate on more clean rows."
    ]


class Judge:
    """Verdicts on readings, as `check` gives them."""

    def __init__(self, scorer: Scorer, calibration: Calibration) -> None:
        self._scorer = scorer
        self._calibration = calibration

    def flagged(self, statistics: LayerStatistics) -> Report:
        return caught_share(self._flags(statistics))

    def worst_class(
        self, clean: LayerStatistics, classes: Array, names: Sequence[str]
    ) -> Report | None:
        """The class that most surely has too many false alarms, if any has one."""
        flags = self._flags(clean)
        shares = {c: caught_share(flags[classes == c]) for c in np.unique(classes[flags]).tolist()}
        if not shares:
            return None
        fpr = self._calibration.fpr
        worst = min(
            shares, key=lambda c: stats.binom.sf(shares[c]["count"] - 1, shares[c]["rows"], fpr)
        )
        return {"class": worst, "name": names[worst], **shares[worst]}

    def attack(self, attacked: AttackResult, clean: LayerStatistics) -> Report:
        hits, enough = attacked.successes, len(attacked.successes) >= FEWEST_FOR_A_SHARE
        return {
            "name": attacked.name,
            "tried": attacked.tried,
            "caught": self.flagged(hits),
            "auroc": auroc(-self._p_values(clean), -self._p_values(hits)) if enough else None,
        }

    def opinion(
        self, opinion: SecondOpinion | None, clean: LayerStatistics, labels: Array
    ) -> Report | None:
        """How often it agrees with the model, and how many false alarms the model got wrong."""
        if not opinion:
            return None
        predicted, known = clean.logits.argmax(axis=1), labels != UNKNOWN
        return {
            "source": opinion.source,
            "agreement": share(clean.opinion.argmax(axis=1) == predicted),
            "mistakes_among_false_alarms": share((predicted != labels)[self._flags(clean) & known]),
        }

    def _flags(self, statistics: LayerStatistics) -> Array:
        return self._calibration.flags(self._scorer.scored(statistics))

    def _p_values(self, statistics: LayerStatistics) -> Array:
        return self._calibration.p_values_of(self._scorer.scored(statistics))


def class_warnings(worst: Report | None, fpr: float) -> list[str]:
    if not worst or worst["count"] < _FEWEST_ALARMS or worst["interval"][0] <= 2 * fpr:
        return []
    return [
        f"{WORST_CLASS}: {worst['count']} of the {worst['rows']} held-out rows of class "
        f"'{worst['name']}' were flagged. Fit again with more rows of that class."
    ]


def weakness(attacks: Sequence[Report]) -> str | None:
    """A plain sentence, if the bundle catches under half of its own attacks, by their mean."""
    judged = [a["caught"] for a in attacks if a["caught"]["rows"] >= ROWS_TO_JUDGE]
    if not judged or (mean := np.mean([c["count"] / c["rows"] for c in judged])) >= _WEAK_SHARE:
        return None
    return (
        f"This bundle detects little: it caught {mean:.0%} of the attacks that fit tried on it. "
        "Do not rely on it. More clean rows or a larger --budget may help."
    )


def detection_warnings(attacks: Sequence[Report], fpr: float) -> list[str]:
    judged = [a for a in attacks if a["caught"]["rows"] >= ROWS_TO_JUDGE]
    if attacks and not judged:
        return [
            "Too few attacks were run, or succeeded, on the held-out rows to measure detection."
        ]
    near_chance = [
        attack["name"]
        for attack in judged
        if (attack["auroc"] is not None and attack["auroc"] < _CHANCE_AUROC)
        or attack["caught"]["count"] < (fpr + 0.05) * attack["caught"]["rows"]
    ]
    warnings = []
    if near_chance:
        warnings.append(
            f"Detection is near chance for {', '.join(near_chance)}. "
            "Do not rely on this bundle against such attacks."
        )
    success = [a["caught"]["rows"] / a["tried"] for a in attacks if a["name"].startswith("PGD")]
    if success and max(success) < 0.5:
        warnings.append(
            f"PGD fooled the model on at most {max(success):.0%} of rows, so the heads saw few "
            "such attacks. The budgets may be too small, or the model may mask its gradients."
        )
    return warnings


def budget_warnings(left_out: Sequence[str], reach: float) -> list[str]:
    """`reach` is the share of their usual rows that the attacks got."""
    warnings = []
    if left_out:
        warnings.append(
            f"The budget left no time for {', '.join(dict.fromkeys(left_out))}. The heads "
            "were not trained on them, and their detection was not measured; raise --budget."
        )
    if reach < 0.5:
        warnings.append(
            f"The budget cut the attacks to {reach:.0%} of their usual rows, so the heads are "
            "weaker than they could be; raise --budget."
        )
    return warnings


def data_report(predicted: Array, classes: int, accuracy: float | None) -> Report:
    counts = np.bincount(predicted, minlength=classes)
    return {
        "accuracy": accuracy,
        "classes": classes,
        "classes_predicted": int(np.count_nonzero(counts)),
        "largest_class_share": float(counts.max() / counts.sum()),
    }


def data_warnings(data: Report, *, is_table: bool = False) -> list[str]:
    advice = "Check that the data is scaled, and its classes ordered, as in the model's training."
    if is_table:
        advice += " If the model does not name its columns, give their order with --columns."
    if data["accuracy"] is not None and data["accuracy"] < 0.4 + 0.4 / data["classes"]:
        return [f"The model's accuracy on this data is only {data['accuracy']:.1%}. {advice}"]
    if (data["accuracy"] or 0) < 0.8 and data["largest_class_share"] > 0.5 + 0.9 / data["classes"]:
        return [f"The model puts {data['largest_class_share']:.0%} of rows in one class. {advice}"]
    if data["classes_predicted"] < data["classes"]:
        return [
            f"The data covers {data['classes_predicted']} of the model's {data['classes']} "
            "classes. Inputs of the others may be flagged far more often." + f" {advice}" * is_table
        ]
    return []
