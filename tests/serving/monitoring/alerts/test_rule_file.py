import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from nccr import InputError
from nccr.serving.monitoring.alerts.catalogue import alerts
from nccr.serving.monitoring.alerts.rule_file import rule_file
from tests.support.processes import run_nccr

ROOT = Path(__file__).parents[4]
RULES, CASES = (ROOT / "deploy" / "prometheus" / name for name in ("rules.yml", "rules.test.yml"))


def test_the_shipped_rules_are_those_that_the_command_writes(tmp_path):
    run_nccr("alerts", "-o", tmp_path / "rules.yml")
    assert (tmp_path / "rules.yml").read_text() == RULES.read_text(), f"nccr alerts -o {RULES}"


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")
def test_promtools_cases():
    done = subprocess.run(["promtool", "test", "rules", CASES], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", [alert.name for alert in alerts(latency=1)])
def test_each_alert_has_a_runbook_entry_and_both_cases(name):
    assert f"\n### {name}\n" in (ROOT / "docs" / "alerts.md").read_text()
    cases = {case["name"]: case for case in yaml.safe_load(CASES.read_text())["tests"]}
    for kind, listed in (("fires", True), ("is silent", False)):
        checks = [c["promql_expr_test"] for title, c in cases.items() if f"{name} {kind}" in title]
        assert checks
        assert all((name in str(check)) == listed for check in checks)


def test_options_reach_the_operators_resource():
    text = rule_file(latency=0.25, runbook="https://example.com/a: b", operator=True)
    resource = yaml.safe_load(text)
    assert resource["kind"] == "PrometheusRule"
    slow = next(r for r in resource["spec"]["groups"][0]["rules"] if r.get("alert") == "NccrSlow")
    assert re.search(r"> 0\.25\b", slow["expr"])
    assert slow["annotations"]["runbook_url"] == "https://example.com/a: b#nccrslow"


@pytest.mark.parametrize(
    "bad", [{"latency": 10}, {"latency": float("nan")}, {"runbook": "{{ . }}"}]
)
def test_options_that_would_spoil_a_rule(bad):
    with pytest.raises(InputError, match=f"--{next(iter(bad))}"):
        rule_file(**{"latency": 1, "runbook": "alerts.md", "operator": False} | bad)
