"""Fit the opinion head."""

from ....detector.heads.disagreement import DisagreementHead
from .base import TooFewExamplesError, TrainingExamples


def fit_opinion_head(examples: TrainingExamples) -> DisagreementHead:
    if not examples.feature_map.reads_opinion:
        raise TooFewExamplesError
    return DisagreementHead()
