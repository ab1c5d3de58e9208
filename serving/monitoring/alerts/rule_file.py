"""The rules as YAML."""

from urllib.parse import urlsplit

import yaml

from ....detector.errors import InputError
from .catalogue import Alert, alerts
from .evidence import Rule, evidence_rules

HEADER = "# Written by nccr alerts.\n"

_SLOWEST_BUCKET = 10


class _Dumper(yaml.SafeDumper):
    """A YAML writer that keeps the line breaks of long expressions."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def rule_file(*, latency: float, runbook: str, operator: bool) -> str:
    """With `operator`, the file is a PrometheusRule for the Prometheus Operator."""
    if not 0 < latency < _SLOWEST_BUCKET:
        raise InputError(
            f"--latency must be above 0 and below {_SLOWEST_BUCKET} seconds, which is as far as "
            f"the histogram goes; got {latency:g}"
        )
    # Prometheus would run braces as a template.
    if not runbook.isprintable() or "{{" in runbook or urlsplit(runbook).fragment:
        raise InputError(f"--runbook takes the URL of a page, without a #part; got '{runbook}'")
    rules = evidence_rules() + [_alerting(alert, runbook) for alert in alerts(latency=latency)]
    # One group, since only within a group does each rule see what the one before it recorded.
    document: dict[str, object] = {"groups": [{"name": "nccr", "interval": "30s", "rules": rules}]}
    if operator:
        kind = {"apiVersion": "monitoring.coreos.com/v1", "kind": "PrometheusRule"}
        document = {**kind, "metadata": {"name": "nccr"}, "spec": document}
    return HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=200)


def _alerting(alert: Alert, runbook: str) -> Rule:
    return {
        "alert": alert.name,
        "expr": alert.expression,
        "for": alert.held_for,
        "labels": {"severity": alert.severity},
        "annotations": {
            "summary": "{{ $labels.model }}: " + alert.summary,
            "runbook_url": f"{runbook}#{alert.name.lower()}",
        },
    }
