"""The steps of `evaluate`, in order."""

from dataclasses import dataclass, field, replace

from ...detector.detector import Detector, bundle_of, load_detector
from ...detector.errors import InputError, NoGradientsError
from ...detector.runtime.options import RuntimeOptions
from ...toolkit.classifier import Classifier
from ...toolkit.data.domain import Domain
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.table_domain import USUAL_SIZES, TableDomain
from ...toolkit.modalities import Arrays, unsuited_attacks
from ...toolkit.progress import Progress, silent
from ...training.fitting.report import Report
from ...training.fitting.split import MIN_ROWS
from .baseline import read_baseline
from .evaluation_set import Corrupted, EvaluationSet
from .options import FAMILIES, EvaluateOptions
from .outcomes import AttackOutcome, Evasion
from .samples import judge_samples
from .surrogate import open_surrogate, surrogate_network

# Each is a share of the time that is left when its turn comes.
_SEARCH, _PLAIN, _LEAKED, _OWN_FIT = 0.1, 0.55, 0.2, 0.5
_LEAST_SECONDS = 1.0
_GATED_ROWS = 4
"""A gate is as lenient as its figures are rough, so its attacks get this many times their rows."""


@dataclass
class Evaluation:
    """All that `evaluate` has measured so far."""

    eval_set: EvaluationSet
    corrupted: list[Corrupted] = field(default_factory=list)
    outcomes: list[AttackOutcome] = field(default_factory=list)
    evasions: list[Evasion] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    """The attacks that there was no time for."""
    notes: list[str] = field(default_factory=list)
    epsilons: dict[str, list[float]] = field(default_factory=dict)
    """Of the plain `attacks` and the `adaptive` ones, as a user would give them."""
    baseline: Report | None = None


def evaluate(
    detector: Detector,
    data: Data,
    options: EvaluateOptions,
    runtime: RuntimeOptions,
    progress: Progress = silent,
) -> Evaluation:
    # Whatever can be refused comes before the long work.
    baseline = read_baseline(options.baseline) if options.baseline else None
    own = _attackers_bundle(detector, options, runtime)
    surrogate = _surrogate(detector, options, runtime)
    eval_set = EvaluationSet(detector, data, options, progress)
    _refuse_unsuited(options, eval_set.domain)
    eval_set.domain.unit_sizes("epsilon", options.epsilon)
    found = Evaluation(eval_set, baseline=baseline)
    for name, given in options.samples.items():
        outcome, notes = judge_samples(eval_set, name, given)
        found.outcomes.append(outcome)
        found.notes += notes
    found.corrupted = eval_set.corrupted()
    if options.families:
        _attack(found, options, own, surrogate, runtime)
    return found


def _refuse_unsuited(options: EvaluateOptions, domain: Domain) -> None:
    unsuited = unsuited_attacks(modality := domain.modality)
    # A waveform may have been taken for a row of numbers.
    if isinstance(modality, Arrays) and not isinstance(domain, TableDomain):
        unsuited -= {"FAKEBOB"}
    if named := [name for name in options.attacks or () if FAMILIES[name] in unsuited]:
        raise InputError(
            f"the attack {FAMILIES[named[0]]} does not suit {type(modality).__name__.lower()}; "
            f"leave {named[0]} out of --attacks"
        )


def _surrogate(
    detector: Detector, options: EvaluateOptions, runtime: RuntimeOptions
) -> Classifier | None:
    if options.surrogate is None:
        return None
    if "Transfer" not in options.families:
        raise InputError("--surrogate is for the transferred attack; add transfer to --attacks")
    return open_surrogate(options.surrogate, Classifier.of_bundle(bundle_of(detector), runtime))


def _attackers_bundle(
    detector: Detector, options: EvaluateOptions, runtime: RuntimeOptions
) -> Detector | None:
    if options.attacker is None:
        return None
    if "Adaptive" not in options.families:
        raise InputError("--attacker is for the adaptive attack; add adaptive to --attacks")
    own = load_detector(options.attacker, runtime)
    real, other = bundle_of(detector).probe, bundle_of(own).probe
    if (other.model, other.weights, other.model_spec.logits) != (
        real.model,
        real.weights,
        real.model_spec.logits,
    ):
        raise InputError(f"--attacker {options.attacker} guards another model; fit it on this one")
    if (
        other.graph == real.graph
        and bundle_of(own).trained_on.tolist() == bundle_of(detector).trained_on.tolist()
    ):
        raise InputError(
            f"--attacker {options.attacker} has the same secret as the bundle under test; "
            "fit another, with another seed or none"
        )
    return own


def _attack(
    found: Evaluation,
    options: EvaluateOptions,
    own: Detector | None,
    surrogate: Classifier | None,
    runtime: RuntimeOptions,
) -> None:
    eval_set, adapts = found.eval_set, "Adaptive" in options.families
    try:
        model = eval_set.classifier.differentiable(eval_set.domain)
    except NoGradientsError as error:
        found.notes.append(f"No attacks were run: {error}.")
        return
    from .attackers import (
        fit_own_bundle,
        plain_attacks,
        run_adaptive,
        run_attacks,
        runner_for,
    )  # It imports torch.

    def left(share: float = 1) -> float:
        return max(share * eval_set.budget.left, _LEAST_SECONDS)

    domain, given, recipe = eval_set.domain, options.epsilon, eval_set.bundle.recipe
    # Two releases compare only under the same attacks, whatever sizes each fit chose.
    earlier = {} if given else (found.baseline or {}).get("epsilons", {})
    given = earlier.get("adaptive", given)
    if isinstance(domain, TableDomain):
        given = given or (eval_set.bundle.table and recipe["settings"]["epsilon"]) or USUAL_SIZES
    epsilons = domain.unit_sizes("epsilon", sorted(set(given))) or recipe.get("budgets")
    if not epsilons:
        runner, predict = runner_for(eval_set, model), eval_set.classifier.predict
        epsilons = runner.choose_epsilons(predict, eval_set.sources, left(_SEARCH))
    # Of fit's five epsilons, these are 2/255 and 8/255 on CIFAR-10.
    usual = epsilons[1::2] if len(epsilons) > 3 and not given else epsilons
    usual = domain.unit_sizes("epsilon", earlier["attacks"]) if earlier else usual
    for kind, sizes in (("attacks", usual), ("adaptive", epsilons)):
        found.epsilons[kind] = [domain.stated(float(size)) for size in sizes]
    families = options.families
    if options.attacks is None:
        families -= unsuited_attacks(eval_set.domain.modality)
    other = None
    try:
        other = surrogate_network(eval_set, surrogate) if "Transfer" in families else None
    except (InputError, NoGradientsError) as error:
        found.notes.append(f"The transferred attack was not run, for want of a surrogate: {error}.")
    if other and not surrogate:
        found.notes.append(
            "The transferred attack was made on a copy of the model with noise on its weights. One "
            "from another model is weaker, and may pass far more often; give one as --surrogate."
        )
    if attacks := [a for a in plain_attacks(eval_set, usual, other) if a.family in families]:
        seconds = left(_PLAIN if adapts else 1)
        if options.gates_attacks:
            attacks = [replace(each, rows=_GATED_ROWS * each.rows) for each in attacks]
        outcomes, found.missed = run_attacks(eval_set, model, attacks, seconds, "Attacking")
        found.outcomes[:0] = outcomes

    def adapt(held: Detector, share: float, *, targeted: bool = False) -> None:
        evasions, left_out = run_adaptive(eval_set, held, epsilons, left(share), targeted=targeted)
        found.evasions += evasions
        found.missed += left_out

    try:
        if adapts:
            adapt(eval_set.detector, _LEAKED)
            if eval_set.classifier.model_spec.classes > 2:
                adapt(eval_set.detector, _LEAKED, targeted=True)
            if own is None and len(eval_set.rows) + eval_set.left_out["fitted"] < MIN_ROWS:
                found.notes.append(
                    f"The attacker with a bundle of their own was not run: fitting one takes "
                    f"{MIN_ROWS} rows. Give more, or a second bundle with --attacker."
                )
            else:
                own = own or fit_own_bundle(eval_set, left(_OWN_FIT) / 60, runtime)
                found.notes += _weak_attacker(eval_set.detector, own)
                adapt(own, 1)
    except NoGradientsError as error:
        found.notes.append(f"An adaptive attack could not run: {error}. Assume that it passes.")


def _weak_attacker(real: Detector, own: Detector) -> list[str]:
    """A warning, since an attacker who was cut short makes the detector look better."""
    ours, theirs = (len(bundle_of(each).trained_on) for each in (real, own))
    cut = any(note.startswith("The budget") for note in own.report["warnings"])
    if not cut and 2 * theirs >= ours:
        return []
    return [
        "The attacker's own bundle had "
        + ("too little time" if cut else f"{theirs:,} training rows to your {ours:,}")
        + ", so a real attacker may evade more often. Give a full second bundle as --attacker."
    ]
