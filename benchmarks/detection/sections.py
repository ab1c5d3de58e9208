"""Each table of `docs/results/detection.md`, from the steps that measure it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import product
from statistics import mean
from typing import Any

from benchmarks.baselines import FOR_PICTURES, FOR_SPEECH, FOR_TRIGGERS, Lesson
from benchmarks.detection import ablations
from benchmarks.detection.backdoors import measure_backdoor
from benchmarks.detection.comparison import compare, lesson_of, test_rows
from benchmarks.detection.fast import fast_table
from benchmarks.detection.trial import SubjectTrial
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue, Subject
from benchmarks.tables import Table
from nccr.analysis.evaluation.headlines import ATTACKERS
from nccr.training.fitting.report import Report

RESNET, LENET = "ResNet-20", "LeNet-5"
SPEAKERS = {"x-vector": "xvector", "AudioNet": "audionet"}

_DATA = {"CIFAR-10": "cifar10", "GTSRB": "gtsrb"}
_PUBLISHED = {"BadNets": "badnets", "watermark": "trojan_wm"}
_OWN_TRIGGERS = ("ReFool", "WaNet")
"""The published models have only triggers that are easy to see."""
_ADAPTIVE_EPSILONS = {RESNET: (2, 4, 8), LENET: (19, 38, 76)}
# The paper bounds its noise for pictures. For speech this is the attacks' own bound.
_PAPERS_NOISE = {RESNET: 8 / 255, LENET: 0.3, **dict.fromkeys(SPEAKERS, 0.002)}


class Sections:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._trials: dict[str, SubjectTrial] = {}

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        return {
            "resnet": partial(self._attacks, RESNET),
            "lenet": partial(self._attacks, LENET),
            **{key: partial(self._attacks, name) for name, key in SPEAKERS.items()},
            "harmless": partial(self._harmless, (RESNET, LENET)),
            "speech-harmless": partial(self._harmless, (*SPEAKERS,)),
            "adaptive": partial(self._adaptive, RESNET, ("bundle", "target")),
            "adaptive-model": partial(self._adaptive, RESNET, ("model",)),
            "adaptive-lenet": partial(self._adaptive, LENET, (*ATTACKERS,)),
            "published-backdoors": self._published_backdoors,
            "backdoors": self._own_backdoors,
            "baselines": self._baselines,
            "speech-baselines": self._speech_baselines,
            "left-out": self._left_out,
            "matrix": self._matrix,
            "passes": self._passes,
            "fast": lambda: fast_table(self._trial(RESNET)),
        }

    def _attacks(self, model: str) -> Table:
        attacks = self._trial(model).report()["attacks"]

        def line(attack: Report) -> Sequence[str]:
            seen = "**held out**" if attack["held_out"] else attack["seen_at_fit"]
            return (attack["name"], seen, _count(attack["success"]), *_detection(attack))

        def means(title: str, some: list[Report]) -> Sequence[str]:
            caught = (mean(a["flagged"][rate]["rate"] for a in some) for rate in ("0.01", "0.05"))
            area = _area(mean(a["auroc"]["value"] for a in some))
            return (title, "", "", area, *(f"{share:.1%}" for share in caught))

        judged = [attack for attack in attacks if attack["auroc"]]
        return [
            ("Attack", "Seen at `fit`", "Fooled", "AUROC", "Caught at 1%", "At 5%"),
            *map(line, judged),
            means("Mean of the held-out attacks", [a for a in judged if a["held_out"]]),
            means("Mean of all", judged),
        ]

    def _harmless(self, models: Sequence[str]) -> Table:
        def column(model: str) -> dict[str, str]:
            report = self._trial(model).report()
            worst = max(report["classes"], key=lambda each: each["flagged"]["0.01"]["rate"])
            named = {"Clean": report["clean"], "Clean, the worst class": worst}
            for each in report["corruptions"]:
                named[each["name"] + ("" if each["mild"] else " (beyond what `fit` sees)")] = each
            flagged = {
                name: f"{_share(each['flagged']['0.01'], 1)}; {each['flagged']['0.05']['rate']:.1%}"
                for name, each in named.items()
            }
            return {"Accuracy": f"{report['data']['accuracy']:.1%}"} | flagged

        columns = {model: column(model) for model in models}
        names = dict.fromkeys(name for each in columns.values() for name in each)
        return [
            ("Flagged at 1%; at 5%", *columns),
            *((name, *(each.get(name, "") for each in columns.values())) for name in names),
        ]

    def _adaptive(self, model: str, attackers: Sequence[str]) -> Table:
        table: Table = [("The attacker has", "Epsilon", "Fooled", "Evaded at 1%", "At 5%")]
        for attacker, epsilon in product(attackers, _ADAPTIVE_EPSILONS[model]):
            found = self._trial(model).evasion(attacker, epsilon / 255)
            shares = map(_share, found["evaded"].values())
            table.append((ATTACKERS[attacker], f"{epsilon}/255", _count(found["success"]), *shares))
        return table

    def _own_backdoors(self) -> Table:
        subjects = {kind: self._catalogue.backdoored(kind) for kind in _OWN_TRIGGERS}
        return self._backdoors(
            {
                f"CIFAR-10, {kind}": measure_backdoor(*self._stored(subject))
                for kind, subject in subjects.items()
            }
        )

    def _published_backdoors(self) -> Table:
        found = {}
        for (name, data), (kind, file) in product(_DATA.items(), _PUBLISHED.items()):
            subject, target = self._catalogue.published(data, file)
            found[f"{name}, {kind}"] = measure_backdoor(*self._stored(subject), target)
        return self._backdoors(found)

    def _backdoors(self, found: Mapping[str, Report]) -> Table:
        def baselines(results: Iterable[Report]) -> list[str]:
            each = [result["baselines"] for result in results]
            names = ("nccr", *FOR_TRIGGERS)
            return [_area(mean(r[name]["auroc"]["trigger"] for r in each)) for name in names]

        passes = next(iter(found.values()))["baselines"]
        table: Table = [
            (
                *(
                    "Backdoor",
                    "Accuracy",
                    "Took",
                    "Clean flagged",
                    "AUROC",
                    "Caught at 1%",
                    "At 5%",
                    "Caught as `atypical`",
                ),
                *(f"{name} ({baseline['passes']:.0f} passes)" for name, baseline in passes.items()),
            )
        ]
        for name, each in found.items():
            shares = (each["accuracy"], each["success"]["rate"], each["false_alarms"])
            table.append(
                (
                    name,
                    *(f"{s:.1%}" for s in shares),
                    *_detection(each),
                    f"{each['atypical']:.1%}",
                    *baselines([each]),
                )
            )
        overall = _area(mean(each["auroc"]["value"] for each in found.values()))
        return [*table, ("Mean", "", "", "", overall, "", "", "", *baselines(found.values()))]

    def _baselines(self) -> Table:
        resnet, lenet = (self._compared(model) for model in (RESNET, LENET))
        families = (*ablations.FAMILIES, "Square", "HopSkipJump")
        return [
            ("Detector", "Passes", *families, f"Mean, {RESNET}", f"Mean, {LENET}"),
            *(
                (
                    *(name, f"{found['passes']:.0f}"),
                    *(_area(_family(found["auroc"], family)) for family in families),
                    *(_area(_family(each[name]["auroc"], "")) for each in (resnet, lenet)),
                )
                for name, found in resnet.items()
            ),
        ]

    def _speech_baselines(self) -> Table:
        families = ("FGSM", "PGD", "C&W", "FAKEBOB", "")
        return [
            ("Model", "Detector", "Passes", *families[:-1], "Mean"),
            *(
                (
                    model,
                    name,
                    f"{f['passes']:.0f}",
                    *(_area(_family(f["auroc"], a)) for a in families),
                )
                for model in SPEAKERS
                for name, f in self._compared(model).items()
            ),
        ]

    def _left_out(self) -> Table:
        table: Table = [("Left out", *ablations.FAMILIES, "Mean")]
        for model in (RESNET, LENET):
            found = ablations.lessons_varied(self._trial(model))
            areas = [_family(found[f"without {f}"]["auroc"], f) for f in ablations.FAMILIES]
            table.append((model, *map(_area, [*areas, mean(areas)])))
        return table

    def _matrix(self) -> Table:
        trial, families = self._trial(RESNET), ablations.FAMILIES
        matrices = {
            "NCCR as published": ablations.published_matrix(trial, self._lesson(RESNET)),
            "nccr's attack head": ablations.lessons_varied(trial),
        }
        return [
            ("Detector", "Trained on", *families),
            *(
                (name, own, *(_area(_family(found[f"only {own}"]["auroc"], f)) for f in families))
                for name, found in matrices.items()
                for own in families
            ),
        ]

    def _passes(self) -> Table:
        shown = ("EOT", "Warp", "Low-resolution", "JPEG", "FGSM 2/255", "C&W L2 κ=10", "")
        return [
            ("Passes besides the clean one", "Clean flagged", *shown[:-1], "Mean of all"),
            *(
                (
                    *(name, f"{found['false_alarms']:.1%}"),
                    *(
                        f"{_area(_family(found['auroc'], a))}, {_family(found['caught'], a):.0%}"
                        for a in shown
                    ),
                )
                for name, found in ablations.passes_varied(self._trial(RESNET)).items()
            ),
        ]

    def _compared(self, model: str) -> dict[str, Any]:
        trial, baselines = self._trial(model), FOR_SPEECH if model in SPEAKERS else FOR_PICTURES
        detector = trial.fitted.detector
        return compare(baselines, detector, self._lesson(model), *test_rows(trial), trial.store)

    def _lesson(self, model: str) -> Lesson:
        trial = self._trial(model)
        return lesson_of(trial.subject, trial.fitted, _PAPERS_NOISE[model])

    def _trial(self, model: str) -> SubjectTrial:
        if model not in self._trials:
            self._trials[model] = self._new_trial(model)
        return self._trials[model]

    def _new_trial(self, model: str) -> SubjectTrial:
        if model == RESNET:
            return SubjectTrial(*self._stored(self._catalogue.resnet()), [2 / 255, 8 / 255])
        if model == LENET:
            return SubjectTrial(*self._stored(self._catalogue.lenet()), [38 / 255, 76 / 255])
        # A waveform spans 2, so the larger epsilon is the customary 0.002.
        only = ("EOT", "Transfer", "Smoothed", "FGSM", "PGD 0", "C&W L2 κ=0", "FAKEBOB")
        return SubjectTrial(
            *self._stored(self._catalogue.speaker(SPEAKERS[model])), [0.00025, 0.001], only
        )

    def _stored(self, subject: Subject) -> tuple[Subject, Store]:
        return subject, Store(self._catalogue.cache / subject.name)


def _family(figures: Mapping[str, float], start: str) -> float:
    """The mean over the attacks whose names begin so."""
    return mean(figure for name, figure in figures.items() if name.startswith(start))


def _detection(attack: Report) -> list[str]:
    low, high = map(_area, attack["auroc"]["interval"])
    caught = attack["flagged"]
    area = f"{_area(attack['auroc']['value'])} ({low}-{high})"
    return [area, _share(caught["0.01"], 1), f"{caught['0.05']['rate']:.1%}"]


def _area(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def _count(share: Report) -> str:
    return f"{share['count']}/{share['rows']}"


def _share(share: Report, digits: int = 0) -> str:
    low, high = (f"{100 * end:.{digits}f}" for end in share["interval"])
    return f"{share['rate']:.{digits}%} ({low}-{high})"
