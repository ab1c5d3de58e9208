"""Recording rules that weigh how far a rate lies above what clean traffic gives.

With k suspects among n distinct rows, the evidence is n * KL(k/n || q), where q is a rate that
clean traffic stays below. By Chernoff's bound, such traffic reaches evidence e in one window with
a chance of at most exp(-e), however few or many its rows. A plain ratio has no such bound, and
pages a quiet service all day.
"""

Rule = dict[str, object]

BY = "namespace, job, model"
"""The labels to sum by, which adds up replicas. Prometheus ignores one that a set-up lacks."""
EVIDENCE = "nccr:evidence"
SUSPECTS = "nccr:suspect_rows"

_ROWS, _NORMAL, _SHARE = "nccr:distinct_rows", "nccr:normal_share", "nccr:suspect_share"
_WINDOWS = ("5m", "1h")
_MARGIN = 3
"""Clean traffic may reach this many times the calibrated rate, as it differs from the fit's."""
_PROBING_SHARE = 0.002
"""The share of clean rows that may be called probing."""


def increase(series: str, window: str) -> str:
    return f"sum by ({BY}) (increase({series}[{window}]))"


def evidence_rules() -> list[Rule]:
    """The recording rules, each after those that it depends on."""
    rate = f"max by ({BY}) (nccr_calibrated_false_alarm_ratio)"
    # A high calibrated rate must still leave room above it.
    flagged = f"clamp_max({_MARGIN} * {rate}, 0.75)"
    rules = []
    for window in _WINDOWS:
        rules.append(_record(_ROWS, increase("nccr_distinct_inputs_total", window), window=window))
        rules += [
            _record(SUSPECTS, count, signal=signal, window=window)
            for signal, count in _suspects(window).items()
        ]
    for signal in _suspects(""):
        normal = f"0 * {rate} + {_PROBING_SHARE}" if signal == "probing" else flagged
        rules.append(_record(_NORMAL, normal, signal=signal))

    rows = f"on ({BY}, window) group_left ()"
    normal = f"on ({BY}, signal) group_left ()"
    # At a share of exactly 1 the logarithm would give NaN.
    share = f"clamp_max({SUSPECTS} / {rows} ({_ROWS} > 0), 0.999999)"
    above = f"({_SHARE} > {normal} {_NORMAL})"
    divergence = (
        f"{above} * ln({_SHARE} / {normal} {_NORMAL})\n"
        f"  + (1 - {_SHARE}) * ln((1 - {_SHARE}) / {normal} (1 - {_NORMAL}))"
    )
    return [*rules, _record(_SHARE, share), _record(EVIDENCE, f"({divergence})\n* {rows} {_ROWS}")]


def _suspects(window: str) -> dict[str, str]:
    def flagged(reason: str) -> str:
        return increase(f'nccr_distinct_flagged_total{{reason="{reason}"}}', window)

    piled = increase("nccr_piled_total", window)
    return {
        "adversarial": flagged("adversarial"),
        "piled": piled,
        "scattered": f"{flagged('atypical')}\n- {piled}",
        "out_of_range": flagged("out_of_range"),
        "probing": increase("nccr_probing_total", window),
    }


def _record(name: str, expression: str, **labels: str) -> Rule:
    return {"record": name, "expr": expression} | ({"labels": labels} if labels else {})
