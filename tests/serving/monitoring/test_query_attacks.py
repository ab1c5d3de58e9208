import numpy as np
import pytest

from benchmarks.operations.queries import asking, attack, foolbox_hop_skip_jump, nes
from nccr.serving.monitoring.query_attacks import QueryAttackDetector
from nccr.serving.monitoring.sketches import Sketcher
from nccr.toolkit.attacks.square import square
from tests.support.digits import digits
from tests.support.sidecars import running

sketches = Sketcher(0)


@pytest.fixture(autouse=True)
def seeded_secret(monkeypatch):
    monkeypatch.setattr("nccr.serving.coordinator.secrets.randbits", lambda bits: 0)


def pairs(count, seed=0):
    """Steps to both sides of one row."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.01, (count // 2, 1, 1000)) * [[1], [-1]]
    return sketches(rng.random(1000) + steps.reshape(count, 1000))


@pytest.mark.parametrize(
    "method", [foolbox_hop_skip_jump, square(epsilon=0.03, channel_axis=1), nes(0.03)]
)
def test_a_query_attack_is_noticed_and_changes_no_answer(golden, clean, method, logged):
    label = int(golden.check(clean[:1]).prediction[0])
    with running({"model": golden}) as sidecar, asking(sidecar.address) as ask:
        trial = attack(ask, method, clean[0], label, limit=100, seed=0)
        counted = sidecar.metric("nccr_probing_total", "model")
    assert (trial.queries, trial.noticed_at is not None) == (100, True)
    assert counted == sum(line["probing"] for line in logged()[0]) > 20


def test_distinct_rows_and_a_camera_are_not_probing_and_it_can_be_turned_off(golden_path):
    x = digits()[0]
    noise = np.random.default_rng(0).normal(0, 0.01, (500, 1, 1, 8, 8)).astype("f")
    search = x[1] + np.concatenate([noise[:10], -noise[:10]], axis=1).reshape(20, 1, 8, 8)
    for probing in (True, False):
        with running({"digits": golden_path}, probing=probing) as sidecar:
            sidecar.infer(x)
            sidecar.infer(x[0] + noise[:, 0])
            assert sidecar.metric("nccr_probing_total") < 0.002 * len(x)
            assert (sidecar.metric("nccr_near_duplicates_total") > 480) == probing
            parameters = sidecar.infer(search).get_response().parameters
            assert parameters["nccr_probing"].bool_param == probing


@pytest.mark.parametrize(
    ("gap", "between", "noticed"), [(1, 10, True), (600, 0, False), (1, 99, False)]
)
def test_a_chain_survives_other_traffic_but_not_time_or_the_capacity(gap, between, noticed):
    watch, rng, seen = QueryAttackDetector(64, 4), np.random.default_rng(1), []
    for step, query in enumerate(pairs(30)):
        seen.append(watch.add(query, 1, 0, gap * step))
        for other in sketches(rng.random((between + 1, 1000)))[1:]:
            assert watch.add(other, 1, 0, gap * step) == (False, False)
    assert [found.near_duplicate for found in seen] == [False] * 7 + [noticed] * 23
    assert any(found.probing for found in seen) == noticed


@pytest.mark.parametrize(("followed", "noticed"), [(3, True), (2, False)])
def test_only_so_many_chains_keep_their_rows(followed, noticed):
    watch = QueryAttackDetector(1024, followed)
    in_turns = zip(*(pairs(30, seed) for seed in range(3)), strict=True)
    assert any(watch.add(row, 1, 0, 0).probing for rows in in_turns for row in rows) == noticed
