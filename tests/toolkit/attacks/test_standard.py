import pytest
import torch

from nccr.toolkit.attacks.standard import carlini_wagner, hop_skip_jump, pgd, pgd_l2


def test_pgd_l2_succeeds_within_its_radius(linear):
    change, lead = linear(eight_bit=False).attack(pgd_l2(epsilon=0.15))
    assert (lead[1:] > 0).all()
    assert change.flatten(1).norm(dim=1).max() <= 0.15 + 1e-5


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize(("attack", "epsilon"), [(pgd, 0.1), (pgd_l2, 1)])
def test_targeted_pgd_reaches_every_other_class_and_not_just_the_nearest(attack, epsilon, scale):
    torch.manual_seed(0)
    weights, biases = torch.randn(4, 100), torch.tensor([2.0, 1.9, -1, -1])

    def model(unit, rows=None):
        return scale * ((unit - 0.5) @ weights.T + biases)

    x, classes = torch.full((60, 100), 0.5), torch.zeros(60, dtype=torch.long)
    torch.manual_seed(1)
    targets = torch.randint(1, 4, (60,))
    torch.manual_seed(1)
    moved = attack(epsilon=epsilon, targeted=True)(model, x, classes)
    assert torch.equal(model(moved).argmax(dim=1), targets)


def test_carlini_wagner_reaches_its_confidence_or_leaves_the_row(linear):
    change, lead = linear().attack(carlini_wagner(stepsize=0.02, confidence=10))
    assert (lead[1:] >= 10 - 1e-3).all()
    assert not change[0].any()
    change, _ = linear().attack(carlini_wagner(stepsize=0.02, confidence=1000, searches=1))
    assert not change.any()


@pytest.mark.parametrize(("shape", "eight_bit"), [((3, 4, 4), True), ((48,), False)])
def test_hop_skip_jump_nears_the_least_change_from_labels_alone(linear, shape, eight_bit):
    model = linear(shape, eight_bit=eight_bit, gradients=False)

    def from_labels(model, x, classes):
        def labels(unit, rows):
            return torch.eye(3)[model(unit, rows).argmax(dim=1)]

        return hop_skip_jump(eight_bit=eight_bit, steps=10, probes=60)(labels, x, classes)

    change, lead = model.attack(from_labels)
    assert (lead[1:] > 0).all()
    assert (change[1:].flatten(1).norm(dim=1) < 1.3 * model.least_change(2)).all()
    assert not change[0].any()


def test_hop_skip_jump_starts_from_another_row_where_noise_never_fools():
    def model(unit, rows=None):
        return torch.stack([torch.zeros(len(unit)), unit.mean(dim=1) - 0.9], dim=1)

    torch.manual_seed(0)
    x = torch.tensor([[0.7], [1.0]]).repeat(1, 30)
    moved = hop_skip_jump(eight_bit=False, steps=2)(model, x, torch.tensor([0, 1]))
    assert model(moved).argmax(dim=1).tolist() == [1, 0]
