"""The published detectors that nccr is compared with, by display name."""

from collections.abc import Callable

from benchmarks.baselines.attack_as_defense import AttackAsDefense
from benchmarks.baselines.base import Baseline, Lesson
from benchmarks.baselines.confidence import Confidence
from benchmarks.baselines.dissector import Dissector
from benchmarks.baselines.lid import Lid
from benchmarks.baselines.mahalanobis import Mahalanobis
from benchmarks.baselines.meh_fest import MehFest
from benchmarks.baselines.mutation import ModelMutation
from benchmarks.baselines.published import PublishedNccr
from benchmarks.baselines.resynthesis import Resynthesis
from benchmarks.baselines.scale_up import ScaleUp
from benchmarks.baselines.squeezing import FeatureSqueezing
from benchmarks.baselines.strip import Strip

__all__ = ["FOR_PICTURES", "FOR_SPEECH", "FOR_TRIGGERS", "Baseline", "Lesson"]

FOR_PICTURES: dict[str, Callable[[Lesson], Baseline]] = {
    "NCCR as published": PublishedNccr,
    "Confidence": Confidence,
    "Feature squeezing": FeatureSqueezing,
    "Mahalanobis": Mahalanobis,
    "LID": Lid,
    "Model mutation": ModelMutation,
    "Dissector": Dissector,
    "Attack-as-Defense": AttackAsDefense,
}
FOR_TRIGGERS: dict[str, Callable[[Lesson], Baseline]] = {"STRIP": Strip, "SCALE-UP": ScaleUp}
FOR_SPEECH: dict[str, Callable[[Lesson], Baseline]] = {
    "NCCR as published": PublishedNccr,
    "Confidence": Confidence,
    "MEH-FEST": MehFest,
    "Resynthesis (Griffin-Lim)": Resynthesis,
}
