"""Attack as Defense (Zhao et al., 2021): an attacked row takes few BIM steps to change its label.

This is the paper's one-sided test with BIM alone, not its ensemble of attacks. The attack stops
at twenty steps, whose size is chosen on the lesson's rows. The count is made fractional from the
margin: interpolated where the label changed, and extrapolated where it did not.
"""

import numpy as np
import torch

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import in_chunks, split
from benchmarks.baselines.learning import auroc, sample_attacked, spread
from nccr.detector.batch import Batch
from nccr.detector.graph.load import load_model
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.data.domain import Domain

_LIMIT, _TUNING_ROWS = 20, 64
_STEP_SHARES = (1 / 3, 1 / 6, 1 / 12)
"""Of a typical clean row's distance from the boundary. Of two that tie, the cheaper wins."""


class AttackAsDefense:
    def __init__(self, lesson: Lesson) -> None:
        model = load_model(lesson.model)
        classifier = Classifier.analyse(model, Batch(lesson.clean[:4]), RuntimeOptions("cpu", 1))
        self._network = classifier.differentiable(Domain.of(lesson.clean)).network
        self._spent = 0
        clean = lesson.clean[spread(len(lesson.clean), _TUNING_ROWS)]
        attacked = sample_attacked(lesson.attacked, _TUNING_ROWS)
        reach = float(np.median(in_chunks(self._linear_distance, clean)))
        self.step = max(
            (share * reach for share in _STEP_SHARES),
            key=lambda step: auroc(-self.count(clean, step), -self.count(attacked, step)),
        )
        self.passes, self._scored = 0.0, 0

    def score(self, x: Array) -> Array:
        self._spent = 0
        counts = self.count(x, self.step)
        self.passes = (self.passes * self._scored + self._spent) / (self._scored + len(x))
        self._scored += len(x)
        return -counts

    def count(self, x: Array, step: float) -> Array:
        """How many steps of this size change each row's label."""
        return in_chunks(lambda chunk: self._count(chunk, step), x)

    def _count(self, x: Array, step: float) -> Array:
        labels, start, slope = self._look(x)
        counts, live, before = np.zeros(len(x)), np.arange(len(x)), start
        for taken in range(_LIMIT):
            x = np.clip(x + step * np.sign(slope), 0, 1)
            _, after, slope = self._look(x, labels[live])
            done = after <= 0
            counts[live[done]] = taken + before[done] / (before[done] - after[done] + 1e-12)
            live, x, slope, before = live[~done], x[~done], slope[~done], after[~done]
            if not len(live):
                break
        covered = np.maximum(start[live] - before, 1e-6)
        counts[live] = _LIMIT * (1 + before / covered)
        return counts

    def _linear_distance(self, x: Array) -> Array:
        _, margin, slope = self._look(x)
        distance: Array = margin / (np.abs(slope).reshape(len(x), -1).sum(axis=1) + 1e-12)
        return distance

    def _look(self, x: Array, labels: Array | None = None) -> tuple[Array, Array, Array]:
        """The labels (by default the model's), their margins, and the slope against them."""
        self._spent += 2 * len(x)
        rows = torch.tensor(x, dtype=torch.float32, requires_grad=True)
        logits = self._network(rows)
        labels = logits.argmax(dim=1).numpy() if labels is None else labels
        mask = torch.arange(logits.shape[1]) == torch.tensor(labels)[:, None]
        # This slope has the signs of the cross-entropy's, but does not vanish for a sure row.
        loss = logits.masked_fill(mask, -torch.inf).logsumexp(dim=1) - logits[mask]
        (slope,) = torch.autograd.grad(loss.sum(), rows)
        own, others = split(logits.detach().numpy().astype(np.float64), labels)
        return labels, own - others.max(axis=1), slope.numpy()
