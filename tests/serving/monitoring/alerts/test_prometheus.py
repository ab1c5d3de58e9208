"""Real traffic, a real sidecar and a real Prometheus."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.operations.prometheus import prometheus
from benchmarks.operations.queries import asking, attack, foolbox_hop_skip_jump
from tests.support.digits import UNSEEN_ROWS, digits, network, plain_pgd
from tests.support.sidecars import eventually, running
from tests.support.upstreams import scripted, zeros

DEPLOY = Path(__file__).parents[4] / "deploy"

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")


def hurried(rules):
    """Only the waits are cut, and an alert's is cut to nothing, which makes silence harder."""
    return re.sub(r"for: \w+", "for: 0s", rules).replace("interval: 30s", "interval: 200ms")


def test_clean_traffic_is_silent_and_attacks_fire(fitted):
    x, y = (array[UNSEEN_ROWS] for array in digits())
    names = ("clean", "retried", "attacked", "probed", "scaled")
    rules = hurried((DEPLOY / "prometheus" / "rules.yml").read_text())
    with (
        running(dict.fromkeys(names, fitted)) as sidecar,
        prometheus(sidecar.metrics_url, rules, scrape="200ms") as server,
    ):

        def rows_seen():
            return sum(value for _, value in server.query('nccr:distinct_rows{window="5m"}'))

        for name in names:
            sidecar.infer(x, model=name)
        for _ in range(100):
            sidecar.infer(x[fitted.check(x).flagged][:1], model="retried")
        eventually(lambda: rows_seen() >= len(names) * len(x))
        assert not server.alerts("pending|firing")

        sidecar.infer(plain_pgd(network(), x, y, budget=0.2), model="attacked")
        sidecar.infer(x * np.float32(255), model="scaled")
        with asking(sidecar.address, "probed") as ask:
            attack(ask, foolbox_hop_skip_jump, x[0], int(y[0]), limit=200, seed=0)
        wanted = {
            ("attacked", "NccrAttackCampaign"),
            ("probed", "NccrProbing"),
            ("scaled", "NccrWrongPreprocessing"),
        }
        eventually(lambda: wanted <= server.alerts())
        fired = server.alerts()
        assert not [alert for model, alert in fired if model in ("clean", "retried")]
        assert {alert for model, alert in fired if model == "scaled"} == {"NccrWrongPreprocessing"}
        assert {rule["health"] for rule in server.get("rules")["groups"][0]["rules"]} == {"ok"}


def test_each_query_of_the_dashboard_has_data(golden_path, mixed):
    dashboard = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(queries) > 15
    rules = hurried((DEPLOY / "prometheus" / "rules.yml").read_text())
    with (
        scripted(zeros) as address,
        running({"digits": golden_path}, upstream=address) as sidecar,
        prometheus(sidecar.metrics_url, rules, scrape="200ms") as server,
    ):
        sidecar.infer(mixed)
        sidecar.infer(mixed, name="unreadable")
        values = {"job": "nccr", "model": "digits", "__rate_interval": "5m"}
        for query in queries:
            filled = re.sub(r"\$(\w+)", lambda match: values[match[1]], query)
            eventually(lambda filled=filled: any(np.isfinite(v) for _, v in server.query(filled)))
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            assert values[label] in server.get(f"label/{label}/values", **{"match[]": series})
