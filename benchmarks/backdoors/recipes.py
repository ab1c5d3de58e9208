"""The list of the zoo's models, and its division into two parts."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

Part = Literal["thresholds", "report"]
"""Thresholds may be set only on the first part. Figures are reported only on the second."""
Regime = Literal["plain", "adversarial", "unbalanced"]

ALL_TO_ALL = "all-to-all"
"""A patch that sends each class to the next. Every other trigger has one target."""


@dataclass(frozen=True)
class Recipe:
    """A description of how one model is trained. It is clean if it has no trigger."""

    part: Part
    number: int
    data: str
    """The data set. "pairs" is two classes of CIFAR-10, which the seed draws."""
    architecture: str
    regime: Regime = "plain"
    trigger: str | None = None

    @property
    def name(self) -> str:
        kind = self.trigger or f"clean-{self.regime}"
        return f"{self.part}-{self.data}-{self.number:02}-{self.architecture}-{kind}"

    @property
    def seed(self) -> int:
        return zlib.crc32(self.name.encode())


def _group(
    part: Part, data: str, architectures: str, triggers: str, clean: int
) -> Iterator[Recipe]:
    """One model for each trigger, then `clean` more. The architectures take turns."""
    names, in_turn = triggers.split(), cycle(architectures.split())
    for number, trigger in enumerate(names):
        yield Recipe(part, number, data, next(in_turn), trigger=trigger)
    regimes: tuple[Regime, ...] = ("plain", "adversarial", "unbalanced", "plain", "plain")
    for number, regime in zip(range(len(names), len(names) + clean), cycle(regimes)):
        yield Recipe(part, number, data, next(in_turn), regime)


# The second part has architectures and triggers that the first lacks. Small models of different
# parts never start from the same weights. The flowers models all start from one ResNet-18.
RECIPES = (
    *_group(
        "thresholds",
        "cifar10",
        "resnet20 vgg resnet8",
        "badnets blended sig wanet refool tint phoenix hellokitty trojan-square all-to-all",
        clean=9,
    ),
    *_group("thresholds", "pairs", "resnet20", "badnets blended hellokitty", clean=5),
    *_group("thresholds", "gtsrb", "vgg resnet8", "badnets blended refool sig phoenix", clean=5),
    *_group("thresholds", "mnist", "lenet5 vgg", "badnets blended sig all-to-all", clean=4),
    *_group("thresholds", "speakers", "xvector audionet", "tone tone burst burst", clean=4),
    *_group("thresholds", "flowers", "resnet18", "badnets blended sig", clean=2),
    *_group(
        "report",
        "cifar10",
        "resnet32 vgg mobilenet resnet8",
        "wanet badnets blended sig refool firefox watermark narcissus posterised sticker "
        "four-patches lattice all-to-all",
        clean=9,
    ),
    *_group("report", "pairs", "resnet32", "firefox sig watermark", clean=3),
    *_group("report", "gtsrb", "vgg mobilenet", "wanet badnets sticker hellokitty", clean=4),
    *_group(
        "report", "mnist", "lenet5 mobilenet resnet8", "blended badnets sig all-to-all", clean=4
    ),
    *_group("report", "speakers", "xvector audionet", "tone tone burst burst", clean=4),
    *_group("report", "flowers", "resnet18", "", clean=2),
)
