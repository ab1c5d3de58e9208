"""Each table of `docs/results/photographs.md`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from statistics import mean

import numpy as np
import torch

import nccr
from benchmarks.photographs import flowers
from benchmarks.photographs.attacks import PhotoAttacks
from benchmarks.photographs.backdoors import TARGET
from benchmarks.photographs.cost import cost_line
from benchmarks.photographs.resizing import resizing_table
from benchmarks.photographs.subjects import PhotoCatalogue, PhotoSubject
from benchmarks.tables import Table
from nccr.analysis.evaluation.options import HELD_OUT
from nccr.detector.batch import Batch
from nccr.detector.detector import Detector, bundle_of, probe_of
from nccr.detector.tensors import Array
from nccr.toolkit.attacks.base import Attack
from nccr.toolkit.harmless import corruptions
from nccr.toolkit.statistics import margins

_HARMLESS = ("Noise 4/255", "Noise 16/255", "Blur 1 px", "JPEG 75")
_CHANGED_ROWS, _TRIGGERED_ROWS = 100, 150
_TRIGGERS = {"Sticker": "sticker", "ReFool": "refool", "WaNet": "wanet"}


@dataclass
class Judged:
    """One subject's bundle, and its verdicts on sets of rows, which are cached."""

    subject: PhotoSubject

    @cached_property
    def detector(self) -> Detector:
        return nccr.load(self.subject.bundle(), device="cpu", threads=torch.get_num_threads())

    def verdicts(self, name: str, rows: Callable[[], Array]) -> dict[str, Array]:
        def check() -> dict[str, Array]:
            result = self.detector.check(rows())
            columns = {k: getattr(result, k) for k in ("flagged", "prediction", "reason")}
            return columns | {"margin": margins(result.outputs["logits"])}

        return self.subject.store.arrays(f"verdicts on {name}", check)

    def clean(self) -> dict[str, Array]:
        return self.verdicts("clean", lambda: self.subject.domain.from_unit(self.subject.pixels))

    def changed(self, name: str) -> dict[str, Array]:
        def rows() -> Array:
            domain = self.subject.domain
            (change,) = (
                c.change for c in corruptions(domain, 1, np.random.default_rng(0)) if c.name == name
            )
            return change(domain.from_unit(self.subject.pixels[:_CHANGED_ROWS]))

        return self.verdicts(name, rows)

    def head_scores(self, name: str, rows: Callable[[], Array]) -> dict[str, Array]:
        def score() -> dict[str, Array]:
            scorer, seen = (
                bundle_of(self.detector).scorer,
                probe_of(self.detector).read(Batch(rows())),
            )
            scores = scorer.scores(seen.symbols()).by_head.numpy().T
            return {scaled.name: own for scaled, own in zip(scorer.heads, scores, strict=True)}

        return self.subject.store.arrays(f"head scores on {name}", score)


class PhotoSections:
    def __init__(self, catalogue: PhotoCatalogue) -> None:
        self._catalogue = catalogue

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        return {
            "attacks": self._attacks,
            "harmless": self._harmless,
            "fits": self._fits,
            "cost": self._cost,
            "heads": self._heads,
            "triggers": self._triggers,
            "resizing": self._resizing,
        }

    @cached_property
    def models(self) -> dict[str, tuple[Judged, PhotoAttacks]]:
        """The two slowest get fewer attacks."""
        made = self._catalogue
        suites = {
            "Flowers": PhotoAttacks(made.flowers()),
            "ResNet-50": PhotoAttacks(made.resnet50(), left_out=("DeepFool",)),
            "ViT-B": PhotoAttacks(made.vit(), 16, left_out=("DeepFool",)),
            "ResNet-50, one photograph of each class": PhotoAttacks(
                made.resnet50_on_all_classes(), 30, left_out=("DeepFool",)
            ),
        }
        return {name: (Judged(suite.subject), suite) for name, suite in suites.items()}

    @staticmethod
    def flags(judged: Judged, suite: PhotoAttacks) -> dict[str, Array]:
        def of(attack: Attack) -> Array:
            return judged.verdicts(attack.name, lambda: suite.successes(attack)[0])["flagged"]

        return {attack.name: of(attack) for attack in suite.attacks}

    def _attacks(self) -> Table:
        columns = [self.flags(*pair) for pair in self.models.values()]

        def line(name: str) -> Sequence[str]:
            title = f"**{name}**" if name.startswith(HELD_OUT) else name
            return [title, *(_share(each[name]) if name in each else "not run" for each in columns)]

        def means(title: str, starts: tuple[str, ...]) -> Sequence[str]:
            shares = (
                [f.mean() for n, f in each.items() if n.startswith(starts)] for each in columns
            )
            return [title, *(f"{mean(each):.0%}" for each in shares)]

        return [
            ["Caught", *self.models],
            *map(line, columns[0]),
            means("**Mean of the held-out attacks**", HELD_OUT),
            means("Mean of all", ("",)),
        ]

    def _harmless(self) -> Table:
        def column(judged: Judged) -> list[str]:
            clean = judged.clean()
            wrong = clean["prediction"] != judged.subject.labels
            changed = [judged.changed(name) for name in _HARMLESS]
            called = [f" ({np.sum(each['reason'] == 'adversarial')})" for each in changed]
            return [
                f"{1 - wrong.mean():.1%}",
                _share(clean["flagged"], digits=1),
                str(wrong[clean["flagged"]].sum()),
                *(f"{each['flagged'].sum()}{n}" for each, n in zip(changed, called, strict=True)),
            ]

        titles = (
            "Accuracy",
            "Clean photographs flagged",
            "How many of those the model got wrong",
            *_HARMLESS,
        )
        columns = (column(judged) for judged, _ in self.models.values())
        return [["", *self.models], *zip(titles, *columns, strict=True)]

    def _fits(self) -> Table:
        def column(judged: Judged) -> list[str]:
            report, usage = judged.detector.report, judged.subject.usage()
            opinion, rows = report["second_opinion"], report["rows"]
            return [
                f"{usage['seconds'] / 60:.1f} on {usage['threads']}",
                f"{usage['bytes'] / 2**30:.1f}",
                f"{sum(count for part, count in rows.items() if part != 'given'):,}",
                ", ".join(str(attack["caught"]["rows"]) for attack in report["attacks"]),
                f"{opinion['source']}, {opinion['agreement']['rate']:.0%}",
            ]

        titles = (
            *("Minutes, and on how many threads", "Peak memory, GiB", "Photographs used"),
            "Held-out successes of `fit`'s FGSM, PGD and smooth attacks",
            "Second opinion, and its agreement with the model",
        )
        columns = (column(judged) for judged, _ in self.models.values())
        return [["", *self.models], *zip(titles, *columns, strict=True)]

    def _cost(self) -> Table:
        made = self._catalogue
        subjects = {"Flowers": made.flowers(), "ResNet-50": made.resnet50(), "ViT-B": made.vit()}
        return [
            ["Model", "Bare model", "`check`", "`check`, fast"],
            *([name, *cost_line(subject)] for name, subject in subjects.items()),
        ]

    def _heads(self) -> Table:
        judged, suite = self.models["Flowers"]
        threshold = bundle_of(judged.detector).calibration.threshold()

        def line(attack: Attack) -> Sequence[str]:
            scores = judged.head_scores(attack.name, lambda: suite.successes(attack)[0])
            found = judged.verdicts(attack.name, lambda: suite.successes(attack)[0])
            named = found["reason"][found["flagged"]] == "adversarial"
            over = (f"{np.mean(each > threshold):.0%}" for each in scores.values())
            return [attack.name, *over, f"{named.mean():.0%}"]

        names = [f"`{scaled.name}`" for scaled in bundle_of(judged.detector).scorer.heads]
        return [
            ["Over the threshold", *names, "Flagged ones called `adversarial`"],
            *map(line, suite.attacks),
        ]

    def _triggers(self) -> Table:
        def line(name: str, kind: str, *, weak: bool = False) -> Sequence[str]:
            subject, trigger = self._catalogue.backdoored(kind, weak=weak)
            marked = trigger(subject.pixels[subject.labels != TARGET][:_TRIGGERED_ROWS])
            judged = Judged(subject)
            clean = judged.clean()
            found = judged.verdicts("trigger", partial(subject.domain.from_unit, marked))
            took = found["prediction"] == TARGET
            sure = took & (found["margin"] > np.quantile(clean["margin"], 0.75))
            return [
                name,
                f"{np.mean(clean['prediction'] == subject.labels):.1%}",
                f"{took.mean():.0%}",
                _share(clean["flagged"], digits=1),
                _share(found["flagged"][took]),
                f"{np.mean(found['reason'][took] == 'atypical'):.0%}",
                _share(found["flagged"][sure]),
            ]

        titles = ["Trigger", "Accuracy", "Took", "Clean flagged", "Caught", "Caught as `atypical`"]
        return [
            [*titles, "Caught where the model is sure"],
            *starmap(line, _TRIGGERS.items()),
            line("Sticker, last stage only", "sticker", weak=True),
        ]

    def _resizing(self) -> Table:
        own = flowers.deal(self._catalogue.data / "flower_photos")[0]
        return resizing_table(self._catalogue.flowers(), flowers.flowers_model(own))


def _share(hits: Array, *, digits: int = 0) -> str:
    return f"{hits.mean():.{digits}%} of {len(hits)}"
