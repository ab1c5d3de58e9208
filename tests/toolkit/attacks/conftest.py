import pytest
import torch


class Linear:
    """A linear model whose biases are a second input, so that wrong `rows` give wrong answers.

    Every row starts with a lead of 1 for its class, except the first, which nothing can fool.
    """

    def __init__(self, shape=(3, 6, 6), *, eight_bit=True, gradients=True):
        torch.manual_seed(0)
        self.x = torch.randint(60, 196, (6, *shape)) / 255
        self.classes = torch.arange(6) % 3
        self.weights = torch.randn(3, self.x[0].numel())
        self.biases = torch.eye(3)[self.classes] - self.x.flatten(1) @ self.weights.T
        self.biases[0, 0] += 1e4
        self.eight_bit, self.gradients = eight_bit, gradients
        self.queries = torch.zeros(6, dtype=torch.long)

    def __call__(self, unit, rows=None):
        rows = torch.arange(6) if rows is None else rows
        assert unit.shape == (len(rows), *self.x.shape[1:])
        assert 0 <= unit.min() <= unit.max() <= 1
        assert self.gradients or not unit.requires_grad
        self.queries += rows.bincount(minlength=6)
        if self.eight_bit:
            unit = unit + ((unit * 255).round() / 255 - unit).detach()
        return unit.flatten(1) @ self.weights.T + self.biases[rows]

    def attack(self, method):
        """Each row's change as a client would send it, and its best rival's lead."""
        moved = method(self, self.x.clone(), self.classes).detach()
        if self.eight_bit:
            moved = (moved * 255).round() / 255
        logits, own = self(moved), torch.eye(3, dtype=torch.bool)[self.classes]
        return moved - self.x, logits.masked_fill(own, -torch.inf).amax(dim=1) - logits[own]

    def least_change(self, dual_norm):
        """The exact distance from each row but the first to its nearest boundary."""
        gaps = self.weights - self.weights[self.classes[1:], None]
        return 1 / gaps.norm(p=dual_norm, dim=2).amax(dim=1)


@pytest.fixture
def linear():
    return Linear
