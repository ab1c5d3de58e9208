# Written by nccr alerts.
groups:
- name: nccr
  interval: 30s
  rules:
  - record: nccr:distinct_rows
    expr: sum by (namespace, job, model) (increase(nccr_distinct_inputs_total[5m]))
    labels:
      window: 5m
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_distinct_flagged_total{reason="adversarial"}[5m]))
    labels:
      signal: adversarial
      window: 5m
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_piled_total[5m]))
    labels:
      signal: piled
      window: 5m
  - record: nccr:suspect_rows
    expr: |-
      sum by (namespace, job, model) (increase(nccr_distinct_flagged_total{reason="atypical"}[5m]))
      - sum by (namespace, job, model) (increase(nccr_piled_total[5m]))
    labels:
      signal: scattered
      window: 5m
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_distinct_flagged_total{reason="out_of_range"}[5m]))
    labels:
      signal: out_of_range
      window: 5m
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_probing_total[5m]))
    labels:
      signal: probing
      window: 5m
  - record: nccr:distinct_rows
    expr: sum by (namespace, job, model) (increase(nccr_distinct_inputs_total[1h]))
    labels:
      window: 1h
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_distinct_flagged_total{reason="adversarial"}[1h]))
    labels:
      signal: adversarial
      window: 1h
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_piled_total[1h]))
    labels:
      signal: piled
      window: 1h
  - record: nccr:suspect_rows
    expr: |-
      sum by (namespace, job, model) (increase(nccr_distinct_flagged_total{reason="atypical"}[1h]))
      - sum by (namespace, job, model) (increase(nccr_piled_total[1h]))
    labels:
      signal: scattered
      window: 1h
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_distinct_flagged_total{reason="out_of_range"}[1h]))
    labels:
      signal: out_of_range
      window: 1h
  - record: nccr:suspect_rows
    expr: sum by (namespace, job, model) (increase(nccr_probing_total[1h]))
    labels:
      signal: probing
      window: 1h
  - record: nccr:normal_share
    expr: clamp_max(3 * max by (namespace, job, model) (nccr_calibrated_false_alarm_ratio), 0.75)
    labels:
      signal: adversarial
  - record: nccr:normal_share
    expr: clamp_max(3 * max by (namespace, job, model) (nccr_calibrated_false_alarm_ratio), 0.75)
    labels:
      signal: piled
  - record: nccr:normal_share
    expr: clamp_max(3 * max by (namespace, job, model) (nccr_calibrated_false_alarm_ratio), 0.75)
    labels:
      signal: scattered
  - record: nccr:normal_share
    expr: clamp_max(3 * max by (namespace, job, model) (nccr_calibrated_false_alarm_ratio), 0.75)
    labels:
      signal: out_of_range
  - record: nccr:normal_share
    expr: 0 * max by (namespace, job, model) (nccr_calibrated_false_alarm_ratio) + 0.002
    labels:
      signal: probing
  - record: nccr:suspect_share
    expr: clamp_max(nccr:suspect_rows / on (namespace, job, model, window) group_left () (nccr:distinct_rows > 0), 0.999999)
  - record: nccr:evidence
    expr: |-
      ((nccr:suspect_share > on (namespace, job, model, signal) group_left () nccr:normal_share) * ln(nccr:suspect_share / on (namespace, job, model, signal) group_left () nccr:normal_share)
        + (1 - nccr:suspect_share) * ln((1 - nccr:suspect_share) / on (namespace, job, model, signal) group_left () (1 - nccr:normal_share)))
      * on (namespace, job, model, window) group_left () nccr:distinct_rows
  - alert: NccrAttackCampaign
    expr: |-
      max by (namespace, job, model) (
        nccr:evidence{signal="adversarial"} > 12
      )
    for: 2m
    labels:
      severity: page
    annotations:
      summary: '{{ $labels.model }}: Far more distinct inputs look adversarial than false alarms explain'
      runbook_url: docs/alerts.md#nccrattackcampaign
  - alert: NccrLikelyBackdoor
    expr: |-
      max by (namespace, job, model) (
        nccr:evidence{signal="piled"} > 12
        and on (namespace, job, model, window) (nccr:suspect_rows{signal="piled"} > ignoring (signal) nccr:suspect_rows{signal="scattered"})
      )
    for: 2m
    labels:
      severity: page
    annotations:
      summary: '{{ $labels.model }}: Atypical inputs are piling onto one class'
      runbook_url: docs/alerts.md#nccrlikelybackdoor
  - alert: NccrProbing
    expr: |-
      max by (namespace, job, model) (
        nccr:evidence{signal="probing"} > 12
        and on (namespace, job, model, window) (nccr:suspect_rows{signal="probing"} >= 20)
      )
    for: 2m
    labels:
      severity: page
    annotations:
      summary: '{{ $labels.model }}: Near-duplicates of one input search for the boundary: a query attack'
      runbook_url: docs/alerts.md#nccrprobing
  - alert: NccrWrongPreprocessing
    expr: |-
      max by (namespace, job, model) (
        nccr:evidence{signal="out_of_range"} > 12
      )
    for: 5m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: Inputs are on another scale than the fitted data'
      runbook_url: docs/alerts.md#nccrwrongpreprocessing
  - alert: NccrDrift
    expr: |-
      max by (namespace, job, model) (
        nccr:evidence{signal="scattered"} > 12
      )
    for: 15m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: Many inputs are atypical, in many classes'
      runbook_url: docs/alerts.md#nccrdrift
  - alert: NccrUnscoredInputs
    expr: |-
      (sum by (namespace, job, model) (increase(nccr_unscored_total{cause!~"sampled|cancelled"}[15m])) >= 5)
      / (sum by (namespace, job, model) (increase(nccr_inputs_total[15m]))
        - sum by (namespace, job, model) (increase(nccr_unscored_total{cause="sampled"}[15m])))
      > 0.01
    for: 2m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: Over 1% of inputs get no verdict'
      runbook_url: docs/alerts.md#nccrunscoredinputs
  - alert: NccrGuardBypassed
    expr: |-
      sum by (namespace, job, model) (increase(nccr_requests_total{model!="(unknown)"}[30m])) == 0
      and on (namespace, job) sum by (namespace, job) (increase(nccr_unguarded_requests_total{outcome!="passed_through"}[30m])) >= 5
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: This name gets no requests, while names that no bundle guards do'
      runbook_url: docs/alerts.md#nccrguardbypassed
  - alert: NccrUpstreamDisagrees
    expr: |-
      (sum by (namespace, job, model) (increase(nccr_upstream_rows_total{agreement="different"}[1h])) >= 10)
      / sum by (namespace, job, model) (increase(nccr_upstream_rows_total{agreement!="unknown"}[1h]))
      > 0.02
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: The upstream and the bundle''s model disagree on over 2% of inputs'
      runbook_url: docs/alerts.md#nccrupstreamdisagrees
  - alert: NccrErrors
    expr: |-
      (sum by (namespace, job, model) (increase(nccr_requests_total{code=~"INTERNAL|UNKNOWN|UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|DATA_LOSS"}[5m])) >= 5)
      / sum by (namespace, job, model) (increase(nccr_requests_total[5m]))
      > 0.05
    for: 5m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: Over 5% of requests fail, through no fault of theirs'
      runbook_url: docs/alerts.md#nccrerrors
  - alert: NccrUpstreamDown
    expr: min by (namespace, job, model) (nccr_upstream_up) == 0
    for: 5m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: The upstream is not ready, or has no model of this name'
      runbook_url: docs/alerts.md#nccrupstreamdown
  - alert: NccrSlow
    expr: |-
      histogram_quantile(0.99, sum by (namespace, job, model, le) (rate(nccr_request_duration_seconds_bucket[5m]))) > 1
      and sum by (namespace, job, model) (increase(nccr_request_duration_seconds_count[5m])) >= 10
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: One request in a hundred takes over 1 s'
      runbook_url: docs/alerts.md#nccrslow
  - alert: NccrGpuLost
    expr: |-
      min by (namespace, job, model) (nccr_on_gpu) < max by (namespace, job, model) (max_over_time(nccr_on_gpu[1d]))
      or max by (namespace, job, model) (
        nccr_on_gpu == 1 and ignoring (cause) rate(nccr_unscored_total{cause="fault"}[5m]) > ignoring (cause)
        sum without (verdict) (rate(nccr_inputs_total{verdict!="unscored"}[5m]))
      )
    for: 5m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: A replica has left its GPU, or can no longer score on it'
      runbook_url: docs/alerts.md#nccrgpulost
  - alert: NccrStaleBundle
    expr: max by (namespace, job, model) (nccr_bundle_stale) == 1
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: The bundle''s file cannot be loaded, so a restart would fail'
      runbook_url: docs/alerts.md#nccrstalebundle
  - alert: NccrStaleCredentials
    expr: max by (namespace, job, model) (nccr_credentials_stale) == 1
    for: 5m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: A change of tokens or certificates has not taken effect, or a certificate has expired'
      runbook_url: docs/alerts.md#nccrstalecredentials
  - alert: NccrQuarantineDropping
    expr: sum by (namespace, job, model) (increase(nccr_quarantine_rows_total{outcome="dropped"}[30m])) > 0
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: Flagged inputs are not being kept'
      runbook_url: docs/alerts.md#nccrquarantinedropping
  - alert: NccrAbsent
    expr: |-
      max by (namespace, job, model) (max_over_time(nccr_calibrated_false_alarm_ratio[6h]))
      unless max by (namespace, job, model) (nccr_calibrated_false_alarm_ratio)
    for: 5m
    labels:
      severity: ticket
    annotations:
      summary: '{{ $labels.model }}: No sidecar reports on this model any more'
      runbook_url: docs/alerts.md#nccrabsent
