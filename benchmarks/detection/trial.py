"""One subject's bundle on its judged rows, through the parts of `nccr evaluate`."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from benchmarks.detection.bundles import Fitted, fitted
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Subject
from nccr.analysis.evaluation.attackers import plain_attacks, run_adaptive, run_attacks
from nccr.analysis.evaluation.evaluate import Evaluation
from nccr.analysis.evaluation.evaluation_set import EvaluationSet
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.analysis.evaluation.outcomes import AttackGallery, AttackOutcome
from nccr.analysis.evaluation.report import RATES, evasion_report, report_of
from nccr.analysis.evaluation.surrogate import open_surrogate, surrogate_network
from nccr.analysis.evaluation.verdicts import Verdicts
from nccr.detector.batch import Batch
from nccr.detector.tensors import Array
from nccr.toolkit.attacks.base import Attack
from nccr.toolkit.progress import silent
from nccr.training.fitting.report import Report

_NO_LIMIT = 10**6


@dataclass
class SubjectTrial:
    subject: Subject
    store: Store
    epsilons: Sequence[float]
    """For the plain attacks, in unit space."""
    only: tuple[str, ...] = ("",)
    """The attacks whose names begin so."""

    @cached_property
    def fitted(self) -> Fitted:
        return fitted(self.subject, self.store)

    @cached_property
    def eval_set(self) -> EvaluationSet:
        data = self.subject.as_data(self.subject.judged)
        return EvaluationSet(self.fitted.detector, data, EvaluateOptions(budget=_NO_LIMIT), silent)

    @cached_property
    def attacks(self) -> list[Attack]:
        eval_set, path = self.eval_set, self.subject.surrogate
        self._seed("surrogate")
        surrogate = surrogate_network(
            eval_set, open_surrogate(path, eval_set.classifier) if path else None
        )
        suite = plain_attacks(eval_set, self.epsilons, surrogate)
        return [attack for attack in suite if attack.name.startswith(self.only)]

    def successes(self, attack: Attack) -> Array:
        return self._attacked(attack)["after"]

    def report(self) -> Report:
        """As `nccr evaluate` writes it, without the adaptive attacks."""

        def make() -> Report:
            outcomes = [self._outcome(attack) for attack in self.attacks]
            self._seed("corruptions")
            return report_of(Evaluation(self.eval_set, self.eval_set.corrupted(), outcomes))

        report: Report = self.store.json("report", make)
        return report

    def evasion(self, attacker: str, epsilon: float) -> Report:
        """`attacker` is `bundle`, `target` or `model`, whose own bundle has another seed."""
        name = f"adaptive {attacker} {epsilon:.4g}"

        def make() -> Report:
            held = self.fitted if attacker != "model" else fitted(self.subject, self.store, seed=1)
            self._seed(name)
            (found,), _ = run_adaptive(
                self.eval_set, held.detector, [epsilon], _NO_LIMIT, targeted=attacker == "target"
            )
            return evasion_report(found.outcome, RATES)

        report: Report = self.store.json(name, make)
        return report

    def _outcome(self, attack: Attack) -> AttackOutcome:
        found, gallery = self._attacked(attack), AttackGallery(self.eval_set.domain)
        gallery.add(found["after"], found["before"])
        verdicts = Verdicts.of(
            self.eval_set.reader.probe.read(Batch(found["after"])), self.eval_set.bundle
        )
        return AttackOutcome(attack.name, attack.family, int(found["tried"]), verdicts, gallery)

    def _attacked(self, attack: Attack) -> dict[str, Array]:
        return self.store.arrays(attack.name, partial(self._run, attack))

    def _run(self, attack: Attack) -> dict[str, Array]:
        network, pairs = self.eval_set.classifier.differentiable(self.eval_set.domain), []
        self._seed(attack.name)
        (outcome,), _ = run_attacks(
            self.eval_set, network, [attack], _NO_LIMIT, "", lambda _, *pair: pairs.append(pair)
        )
        before, after = map(np.concatenate, zip(*pairs, strict=True))
        return {"before": before, "after": after, "tried": np.array(outcome.tried)}

    def _seed(self, step: str) -> None:
        """A step draws the same numbers whichever steps were cached before it."""
        self.eval_set.rng = np.random.default_rng(zlib.crc32(step.encode()))
