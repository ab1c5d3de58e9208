import numpy as np
import pytest
from dnn_tip import neuron_coverage as tip

from nccr.analysis.studies.coverage.neurons import NeuronCoverage
from nccr.analysis.studies.options import CoverageOptions


def covered(values, widths, low, high, step, **criteria):
    coverage = NeuronCoverage(
        widths, np.array(low, "f"), np.array(high, "f"), CoverageOptions(**criteria)
    )
    for start in range(0, len(values), step):
        coverage.add(np.array(values[start : start + step], "f"))
    return coverage


@pytest.mark.parametrize("step", [1, 3])
def test_on_paper(step):
    # Layers of three and two neurons. The last was dead in training.
    values = [[0, 1, 4, 2, 0], [0, 3, 5, 1, 0], [-1, 0, -0.5, 4, 0]]
    coverage = covered(
        values, [3, 2], [0] * 5, [4, 4, 4, 4, 0], step, thresholds=[0.5, 1], sections=2, top=1
    )
    assert coverage.measures() == {
        "NC 0.5": 3 / 5,  # The first and the last are always the lowest of their layers.
        "NC 1": 0,
        "KMNC": (1 + 2 + 1 + 2 + 0) / 10,  # The top of a range is in its last section.
        "NBC": pytest.approx((1 + 2) / 10),  # The third passes both ends, the first only the lower.
        "SNAC": 1 / 5,
        "TKNC": 3 / 5,
        "TKNP": 2,
    }
    more = np.array([[1, 1, 1, 1, 0], [1, 1, 3, 9, 7]], "f")
    assert coverage.hits_new_section(more).tolist() == [True, False]


def test_a_pattern_is_a_set_whatever_its_order():
    values = [[3, 2, 0], [2, 3, 0], [0, 2, 3]]
    assert covered(values, [3], [0] * 3, [1] * 3, 3).measures()["TKNP"] == 2


def test_it_agrees_with_dnn_tip_on_a_real_networks_activations(opened, train, unseen):
    classifier, _ = opened
    known, values = classifier.neurons(train[0][:100])[0], classifier.neurons(unseen[0][:60])[0]
    low, high, cuts = known.min(axis=0), known.max(axis=0), np.cumsum(classifier.widths)[:-1]
    coverage = covered(values, classifier.widths, low, high, 7, sections=20)
    layers, none = np.split(values, cuts, axis=1), [np.zeros_like(low)]
    scaled = [(v - v.min(1, keepdims=True)) / np.ptp(v, axis=1, keepdims=True) for v in layers]
    # dnn-tip counts the ends of a range as beyond it, and DeepGauge does not.
    below, above = [np.nextafter(low, -np.inf)], [np.nextafter(high, np.inf)]
    profiles = {
        "NC 0.5": tip.NAC(0.5)(scaled),
        "NC 0.9": tip.NAC(0.9)(scaled),
        "KMNC": tip.KMNC([low], [high], 20)(layers),
        "NBC": tip.NBC(below, above, none, 0)(layers),
        "SNAC": tip.SNAC(above, none, 0)(layers),
        "TKNC": tip.TKNC(2)(layers),
    }
    ours = coverage.measures()
    for name, (_, profile) in profiles.items():
        assert 0 < ours[name] == pytest.approx(profile.any(axis=0).mean())
        assert ours[name] < 1
    assert ours["TKNP"] == len(np.unique(profiles["TKNC"][1], axis=0))
