"""The alerts. Attacks page; everything else is a ticket. docs/alerts.md is their runbook."""

from dataclasses import dataclass
from typing import Literal

from ..metrics import UNKNOWN_MODEL
from .evidence import BY, EVIDENCE, SUSPECTS, increase

_MIN_EVIDENCE = 12
"""Clean traffic reaches this in a window with a chance of at most exp(-12), or 6 in a million."""
_MIN_PROBING_ROWS = 20
_FAILURES = "INTERNAL|UNKNOWN|UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|DATA_LOSS"


@dataclass(frozen=True)
class Alert:
    """An alerting rule, which fires once `expression` has held for the time `held_for`."""

    name: str
    severity: Literal["page", "ticket"]
    held_for: str
    summary: str
    expression: str


def alerts(*, latency: float) -> list[Alert]:
    """`latency` is the 99th percentile, in seconds, above which a model is slow."""
    return [*_attacks(), *_traffic(), *_service(latency)]


def _enough_evidence(signal: str, also: str = "") -> str:
    """There is enough evidence for `signal` in some window, and `also` holds in the same one."""
    condition = f"\n  and on ({BY}, window) ({also})" if also else ""
    return f'max by ({BY}) (\n  {EVIDENCE}{{signal="{signal}"}} > {_MIN_EVIDENCE}{condition}\n)'


def _suspects(signal: str) -> str:
    return f'{SUSPECTS}{{signal="{signal}"}}'


def _share(part: str, whole: str, *, above: float, least: int) -> str:
    return f"({part} >= {least})\n/ {whole}\n> {above}"


def _attacks() -> list[Alert]:
    mostly_piled = f"{_suspects('piled')} > ignoring (signal) {_suspects('scattered')}"
    return [
        Alert(
            "NccrAttackCampaign",
            "page",
            "2m",
            "Far more distinct inputs look adversarial than false alarms explain",
            _enough_evidence("adversarial"),
        ),
        Alert(
            "NccrLikelyBackdoor",
            "page",
            "2m",
            "Atypical inputs are piling onto one class",
            _enough_evidence("piled", mostly_piled),
        ),
        Alert(
            "NccrProbing",
            "page",
            "2m",
            "Near-duplicates of one input search for the boundary: a query attack",
            _enough_evidence("probing", f"{_suspects('probing')} >= {_MIN_PROBING_ROWS}"),
        ),
    ]


def _traffic() -> list[Alert]:
    missed = 'nccr_unscored_total{cause!~"sampled|cancelled"}'
    meant = (
        f"({increase('nccr_inputs_total', '15m')}\n"
        f"""  - {increase('nccr_unscored_total{cause="sampled"}', "15m")})"""
    )
    guarded = f'nccr_requests_total{{model!="{UNKNOWN_MODEL}"}}'
    unlisted = 'nccr_unguarded_requests_total{outcome!="passed_through"}'
    unguarded = f"sum by (namespace, job) (increase({unlisted}[30m]))"
    return [
        Alert(
            "NccrWrongPreprocessing",
            "ticket",
            "5m",
            "Inputs are on another scale than the fitted data",
            _enough_evidence("out_of_range"),
        ),
        Alert(
            "NccrDrift",
            "ticket",
            "15m",
            "Many inputs are atypical, in many classes",
            _enough_evidence("scattered"),
        ),
        Alert(
            "NccrUnscoredInputs",
            "ticket",
            "2m",
            "Over 1% of inputs get no verdict",
            _share(increase(missed, "15m"), meant, above=0.01, least=5),
        ),
        Alert(
            "NccrGuardBypassed",
            "ticket",
            "10m",
            "This name gets no requests, while names that no bundle guards do",
            f"{increase(guarded, '30m')} == 0\nand on (namespace, job) {unguarded} >= 5",
        ),
        Alert(
            "NccrUpstreamDisagrees",
            "ticket",
            "10m",
            "The upstream and the bundle's model disagree on over 2% of inputs",
            _share(
                increase('nccr_upstream_rows_total{agreement="different"}', "1h"),
                increase('nccr_upstream_rows_total{agreement!="unknown"}', "1h"),
                above=0.02,
                least=10,
            ),
        ),
    ]


def _service(latency: float) -> list[Alert]:
    buckets = f"sum by ({BY}, le) (rate(nccr_request_duration_seconds_bucket[5m]))"
    present = "nccr_calibrated_false_alarm_ratio"
    faults = 'rate(nccr_unscored_total{cause="fault"}[5m])'
    scored = 'sum without (verdict) (rate(nccr_inputs_total{verdict!="unscored"}[5m]))'
    return [
        Alert(
            "NccrErrors",
            "ticket",
            "5m",
            "Over 5% of requests fail, through no fault of theirs",
            _share(
                increase(f'nccr_requests_total{{code=~"{_FAILURES}"}}', "5m"),
                increase("nccr_requests_total", "5m"),
                above=0.05,
                least=5,
            ),
        ),
        Alert(
            "NccrUpstreamDown",
            "ticket",
            "5m",
            "The upstream is not ready, or has no model of this name",
            f"min by ({BY}) (nccr_upstream_up) == 0",
        ),
        Alert(
            "NccrSlow",
            "ticket",
            "10m",
            f"One request in a hundred takes over {latency:g} s",
            f"histogram_quantile(0.99, {buckets}) > {latency:g}\n"
            f"and {increase('nccr_request_duration_seconds_count', '5m')} >= 10",
        ),
        Alert(
            "NccrGpuLost",
            "ticket",
            "5m",
            "A replica has left its GPU, or can no longer score on it",
            f"min by ({BY}) (nccr_on_gpu) < max by ({BY}) (max_over_time(nccr_on_gpu[1d]))\n"
            f"or max by ({BY}) (\n"
            f"  nccr_on_gpu == 1 and ignoring (cause) {faults} > ignoring (cause)\n  {scored}\n)",
        ),
        Alert(
            "NccrStaleBundle",
            "ticket",
            "10m",
            "The bundle's file cannot be loaded, so a restart would fail",
            f"max by ({BY}) (nccr_bundle_stale) == 1",
        ),
        Alert(
            "NccrStaleCredentials",
            "ticket",
            "5m",
            "A change of tokens or certificates has not taken effect, or a certificate has expired",
            f"max by ({BY}) (nccr_credentials_stale) == 1",
        ),
        Alert(
            "NccrQuarantineDropping",
            "ticket",
            "10m",
            "Flagged inputs are not being kept",
            increase('nccr_quarantine_rows_total{outcome="dropped"}', "30m") + " > 0",
        ),
        Alert(
            "NccrAbsent",
            "ticket",
            "5m",
            "No sidecar reports on this model any more",
            f"max by ({BY}) (max_over_time({present}[6h]))\nunless max by ({BY}) ({present})",
        ),
    ]
