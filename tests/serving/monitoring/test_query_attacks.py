import numpy as np
import pytest

from benchmarks.operations.queries import asking, attack, foolbox_hop_skip_jump
from nccr.serving.monitoring.query_attacks import (
    BITS,
    Fingerprinter,
    QueryAttackDetector,
    near_bits,
)
from nccr.toolkit.attacks.square import square
from tests.support.digits import digits
from tests.support.sidecars import running


@pytest.fixture
def fingerprints():
    return Fingerprinter(np.random.default_rng(0))


@pytest.fixture
def seeded_secret(monkeypatch, fingerprints):
    monkeypatch.setattr("nccr.serving.monitoring.traffic.Fingerprinter", lambda rng: fingerprints)


def variants(count, values=1000, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random(values) + rng.normal(0, 0.01, (count, values))


@pytest.mark.usefixtures("seeded_secret")
@pytest.mark.parametrize("method", [foolbox_hop_skip_jump, square(epsilon=0.03, channel_axis=1)])
def test_a_query_attack_is_noticed_and_changes_no_answer(golden, clean, method, logged):
    label = int(golden.check(clean[:1]).prediction[0])
    with running({"model": golden}) as sidecar, asking(sidecar.address) as ask:
        trial = attack(ask, method, clean[0], label, limit=50, seed=0)
        counted = sidecar.metric("nccr_probing_total", "model")
    assert (trial.queries, trial.noticed_at is not None) == (50, True)
    assert counted == sum(line["probing"] for line in logged()[0]) > 20


@pytest.mark.usefixtures("seeded_secret")
def test_distinct_rows_are_not_probing_and_it_can_be_turned_off(golden_path):
    x = digits()[0]
    burst = x[:1] + np.float32(variants(30, 64).reshape(30, 1, 8, 8) / 100)
    for probing in (True, False):
        with running({"digits": golden_path}, probing=probing) as sidecar:
            sidecar.infer(x)
            assert sidecar.metric("nccr_probing_total") < 0.002 * len(x)
            assert (
                sidecar.infer(burst).get_response().parameters["nccr_probing"].bool_param == probing
            )


@pytest.mark.parametrize("values", [64, 1000, 150_000])
def test_bits_differ_with_the_angle_and_not_with_scale_or_offset(fingerprints, values):
    (a, near), (far,) = variants(2, values), variants(1, values, seed=1)
    own, *others = fingerprints(np.stack([a, a * 255 - 7, near, far])[:, None])
    scaled, close, distant = ((own ^ other).bit_count() / BITS for other in others)
    assert scaled < 0.01
    assert close < 0.05
    assert 0.35 < distant < 0.65


def test_flat_and_short_rows_have_no_fingerprint(fingerprints):
    for x in (np.ones((1, 1000), "uint8"), variants(1, 63)[:, None], variants(1, 511)):
        assert fingerprints(x) == [None]


@pytest.mark.parametrize(
    ("gap", "between", "noticed"), [(1, 10, True), (600, 0, False), (1, 99, False)]
)
def test_a_chain_survives_other_traffic_but_not_time_or_the_capacity(
    fingerprints, gap, between, noticed
):
    watch, rng, seen = QueryAttackDetector(64), np.random.default_rng(1), []
    for step, query in enumerate(fingerprints(variants(30))):
        seen.append(watch.add(query, gap * step, near_bits(1000)))
        for _ in range(between):
            assert not watch.add(int.from_bytes(rng.bytes(32)), gap * step, near_bits(1000))
    assert seen == [False] * 7 + [noticed] * 23
