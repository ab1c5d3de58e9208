"""The second opinion: another network that answers the same rows as the model."""

from dataclasses import dataclass

from ..batch import Batch
from ..runtime.options import RuntimeOptions
from .calls import GraphRunner
from .model_spec import ModelSpec

OPINION = "nccr/opinion"
"""[rows, classes]: its logits. They are its own graph's output, and an input of the probe's."""


@dataclass(frozen=True)
class SecondOpinion:
    """A graph that takes the model's inputs and gives `OPINION`.

    It is kept apart from the probe, since an encoder may have another opset than the model.
    """

    source: str
    """What reports call it: an encoder's name, or words such as "twin, flipped"."""
    batched: bool
    """Whether one call takes many rows."""
    graph: bytes


class OpinionRunner:
    """A loaded second opinion."""

    def __init__(
        self,
        opinion: SecondOpinion,
        weights: memoryview | None,
        spec: ModelSpec,
        runtime: RuntimeOptions,
    ) -> None:
        """`weights` are the model's own, which an opinion that is made from it may share."""
        self._runner = GraphRunner(opinion.graph, weights, spec, runtime, batched=opinion.batched)

    def add_to(self, batch: Batch) -> Batch:
        """The rows, with the opinion among their other inputs."""
        return Batch(batch.x, {**batch.others, OPINION: self._runner.run(batch, [OPINION])[0]})

    def warm(self, row: Batch) -> None:
        self._runner.warm(row, [OPINION])
