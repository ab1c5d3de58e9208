"""Add several processes' metrics up into the series that one process would have given."""

from collections.abc import Callable, Iterable

from prometheus_client import Metric

_Combine = Callable[[list[float]], float]

_OWN_RULES: dict[str, _Combine] = {
    "nccr_queued_requests": sum,
    "nccr_upstream_up": min,
    "nccr_on_gpu": min,
    # A reload is counted once every worker has made it.
    "nccr_reloads": min,
    "process_resident_memory_bytes": sum,
    "process_virtual_memory_bytes": sum,
    "process_open_fds": sum,
    "process_max_fds": sum,
    "process_start_time_seconds": min,
}


def merged(families: Iterable[Metric]) -> list[Metric]:
    """Counters and histograms are summed, and a gauge takes its highest value, as a rule."""
    found: dict[str, Metric] = {}
    values: dict[str, dict[tuple[str, tuple[tuple[str, str], ...]], list[float]]] = {}
    for family in families:
        found.setdefault(family.name, Metric(family.name, family.documentation, family.type))
        series = values.setdefault(family.name, {})
        for sample in family.samples:
            series.setdefault((sample.name, tuple(sample.labels.items())), []).append(sample.value)
    for family in found.values():
        combine: _Combine = _OWN_RULES.get(family.name, max if family.type == "gauge" else sum)
        for (name, labels), parts in values[family.name].items():
            value = min(parts) if name.endswith("_created") else combine(parts)
            family.add_sample(name, dict(labels), value)
    return list(found.values())
