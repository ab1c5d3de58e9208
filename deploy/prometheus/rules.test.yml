# promtool test rules deploy/prometheus/rules.test.yml
#
# Each case lists every alert that is firing, so it also shows that the others are silent.
# Series have one sample a minute: "0+20x60" counts 20 a minute for an hour.
rule_files:
  - rules.yml
evaluation_interval: 30s

tests:
  - name: NccrAttackCampaign fires on a fifth of 20 rows a minute
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+20x90
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+0x30 4+4x59
    promql_expr_test:
      - expr: &firing 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 38m
        exp_samples:
          - {labels: '{alertname="NccrAttackCampaign", severity="page"}', value: 1}

  - name: NccrAttackCampaign fires when every row is an attack, split over replicas
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+0.6x20
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+0.6x20
      - series: 'nccr_distinct_inputs_total{model="m", instance="b"}'
        values: 0+0.6x20
      - series: 'nccr_distinct_flagged_total{model="m", instance="b", reason="adversarial"}'
        values: 0+0.6x20
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="NccrAttackCampaign", severity="page"}', value: 1}

  - name: NccrAttackCampaign is silent on three false alarms among ten rows, and on their retries
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+2x90
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+0x30 1 2 3+0x57
      - series: 'nccr_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+0x30 10+10x59
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []
      - expr: *firing
        eval_time: 60m
        exp_samples: []

  - name: NccrAttackCampaign is silent on heavy traffic at twice the calibrated rate, across a restart
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+6000x30 0+6000x59
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+120x30 0+120x59
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []
      - expr: *firing
        eval_time: 80m
        exp_samples: []

  - name: NccrAttackCampaign is silent with no traffic
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+0x20
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrLikelyBackdoor fires when atypical rows share a class
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+100x40
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="atypical"}'
        values: 0+21x40
      - series: 'nccr_piled_total{model="m", instance="a"}'
        values: 0+20x40
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NccrLikelyBackdoor", severity="page"}', value: 1}

  - name: NccrDrift fires and NccrLikelyBackdoor is silent when most are spread over classes
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+100x40
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="atypical"}'
        values: 0+40x40
      - series: 'nccr_piled_total{model="m", instance="a"}'
        values: 0+10x40
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NccrDrift", severity="ticket"}', value: 1}

  - name: NccrDrift is silent at the calibrated rate
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+100x40
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="atypical"}'
        values: 0+1x40
      - series: 'nccr_piled_total{model="m", instance="a"}'
        values: 0+0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: NccrProbing fires on one burst of 1,000 queries amid 6,000 rows a minute
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+6000x90
      - series: 'nccr_probing_total{model="m", instance="a"}'
        values: 0+0x10 1000+0x79
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="NccrProbing", severity="page"}', value: 1}
      - expr: *firing
        eval_time: 80m
        exp_samples: []

  - name: NccrProbing is silent on a short burst of photographs
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+0x10 20+0x20
      - series: 'nccr_probing_total{model="m", instance="a"}'
        values: 0+0x10 13+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: NccrWrongPreprocessing fires, and nothing pages
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+100x20
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="out_of_range"}'
        values: 0+100x20
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="adversarial"}'
        values: 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="NccrWrongPreprocessing", severity="ticket"}', value: 1}

  - name: NccrWrongPreprocessing is silent on a blank frame now and then
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x90
      - series: 'nccr_distinct_inputs_total{model="m", instance="a"}'
        values: 0+100x20
      - series: 'nccr_distinct_flagged_total{model="m", instance="a", reason="out_of_range"}'
        values: 0+1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrUnscoredInputs fires on overload within a sample
    interval: 1m
    input_series:
      - series: 'nccr_inputs_total{model="m", instance="a", verdict="clean"}'
        values: 0+90x20
      - series: 'nccr_inputs_total{model="m", instance="a", verdict="unscored"}'
        values: 0+9910x20
      - series: 'nccr_unscored_total{model="m", instance="a", cause="sampled"}'
        values: 0+9900x20
      - series: 'nccr_unscored_total{model="m", instance="a", cause="overload"}'
        values: 0+10x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="NccrUnscoredInputs", severity="ticket"}', value: 1}

  - name: NccrUnscoredInputs is silent on sampled and cancelled rows
    interval: 1m
    input_series:
      - series: 'nccr_inputs_total{model="m", instance="a", verdict="clean"}'
        values: 0+100x20
      - series: 'nccr_inputs_total{model="m", instance="a", verdict="unscored"}'
        values: 0+950x20
      - series: 'nccr_unscored_total{model="m", instance="a", cause="sampled"}'
        values: 0+900x20
      - series: 'nccr_unscored_total{model="m", instance="a", cause="cancelled"}'
        values: 0+50x20
      - series: 'nccr_unscored_total{model="m", instance="a", cause="overload"}'
        values: 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrGuardBypassed fires when the clients move to another name
    interval: 1m
    input_series:
      - series: 'nccr_requests_total{model="m", job="j", instance="a", code="OK"}'
        values: 0+10x10 100+0x49
      - series: 'nccr_requests_total{model="(unknown)", job="j", instance="a", code="OK"}'
        values: 0+0x10 10+10x49
      - series: 'nccr_unguarded_requests_total{job="j", instance="a", outcome="answered"}'
        values: 0+0x10 10+10x49
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="NccrGuardBypassed", severity="ticket"}', value: 1}

  - name: NccrGuardBypassed is silent while the guarded name is used on some replica
    interval: 1m
    input_series:
      - series: 'nccr_requests_total{model="m", job="j", instance="a", code="OK"}'
        values: 0+0x60
      - series: 'nccr_requests_total{model="m", job="j", instance="b", code="OK"}'
        values: 0+1x60
      - series: 'nccr_unguarded_requests_total{job="j", instance="a", outcome="answered"}'
        values: 0+10x60
    promql_expr_test:
      - expr: *firing
        eval_time: 55m
        exp_samples: []

  - name: NccrGuardBypassed is silent on an idle model, a listed name and another job's traffic
    interval: 1m
    input_series:
      - series: 'nccr_requests_total{model="m", job="j", instance="a", code="OK"}'
        values: 0+0x60
      - series: 'nccr_unguarded_requests_total{job="j", instance="a", outcome="answered"}'
        values: 0+0x60
      - series: 'nccr_unguarded_requests_total{job="j", instance="a", outcome="passed_through"}'
        values: 0+10x60
      - series: 'nccr_unguarded_requests_total{job="k", instance="b", outcome="answered"}'
        values: 0+10x60
    promql_expr_test:
      - expr: *firing
        eval_time: 55m
        exp_samples: []

  - name: NccrUpstreamDisagrees fires on a tenth of the rows
    interval: 1m
    input_series:
      - series: 'nccr_upstream_rows_total{model="m", instance="a", agreement="same"}'
        values: 0+90x20
      - series: 'nccr_upstream_rows_total{model="m", instance="a", agreement="different"}'
        values: 0+10x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NccrUpstreamDisagrees", severity="ticket"}', value: 1}

  - name: NccrUpstreamDisagrees is silent on near ties
    interval: 1m
    input_series:
      - series: 'nccr_upstream_rows_total{model="m", instance="a", agreement="same"}'
        values: 0+999x40
      - series: 'nccr_upstream_rows_total{model="m", instance="a", agreement="different"}'
        values: 0+1x40
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: NccrErrors fires on a dead upstream
    interval: 1m
    input_series:
      - series: 'nccr_requests_total{model="m", instance="a", code="OK"}'
        values: 0+50x20
      - series: 'nccr_requests_total{model="m", instance="a", code="UNAVAILABLE"}'
        values: 0+50x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="NccrErrors", severity="ticket"}', value: 1}

  - name: NccrErrors is silent on bad and refused requests
    interval: 1m
    input_series:
      - series: 'nccr_requests_total{model="m", instance="a", code="INVALID_ARGUMENT"}'
        values: 0+50x20
      - series: 'nccr_requests_total{model="m", instance="a", code="FAILED_PRECONDITION"}'
        values: 0+50x20
      - series: 'nccr_requests_total{model="m", instance="a", code="INTERNAL"}'
        values: 0+2x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrSlow fires when a tenth take over a second
    interval: 1m
    input_series:
      - series: 'nccr_request_duration_seconds_bucket{model="m", instance="a", le="0.5"}'
        values: 0+90x20
      - series: 'nccr_request_duration_seconds_bucket{model="m", instance="a", le="2.5"}'
        values: 0+100x20
      - series: 'nccr_request_duration_seconds_bucket{model="m", instance="a", le="+Inf"}'
        values: 0+100x20
      - series: 'nccr_request_duration_seconds_count{model="m", instance="a"}'
        values: 0+100x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NccrSlow", severity="ticket"}', value: 1}

  - name: NccrSlow is silent on a rare slow request
    interval: 1m
    input_series:
      - series: 'nccr_request_duration_seconds_bucket{model="m", instance="a", le="0.5"}'
        values: 0+999x20
      - series: 'nccr_request_duration_seconds_bucket{model="m", instance="a", le="2.5"}'
        values: 0+1000x20
      - series: 'nccr_request_duration_seconds_bucket{model="m", instance="a", le="+Inf"}'
        values: 0+1000x20
      - series: 'nccr_request_duration_seconds_count{model="m", instance="a"}'
        values: 0+1000x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrGpuLost fires when a replica comes back on the CPU
    interval: 1m
    input_series:
      - series: 'nccr_on_gpu{model="m", instance="a"}'
        values: 1+0x10 stale
      - series: 'nccr_on_gpu{model="m", instance="b"}'
        values: _x11 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NccrGpuLost", severity="ticket"}', value: 1}

  - name: NccrGpuLost fires when every run on the GPU fails
    interval: 1m
    input_series:
      - series: 'nccr_on_gpu{model="m", instance="a"}'
        values: 1+0x30
      - series: 'nccr_inputs_total{model="m", instance="a", verdict="clean"}'
        values: 0+100x10 1000+0x19
      - series: 'nccr_inputs_total{model="m", instance="a", verdict="unscored"}'
        values: 0+0x10 100+100x19
      - series: 'nccr_unscored_total{model="m", instance="a", cause="sampled"}'
        values: 0+0x30
      - series: 'nccr_unscored_total{model="m", instance="a", cause="fault"}'
        values: 0+0x10 100+100x19
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NccrGpuLost", severity="ticket"}', value: 1}
          - {labels: '{alertname="NccrUnscoredInputs", severity="ticket"}', value: 1}

  - name: NccrGpuLost is silent on a model that never had one
    interval: 1m
    input_series:
      - series: 'nccr_on_gpu{model="m", instance="a"}'
        values: 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrStaleBundle fires on a file that stays bad
    interval: 1m
    input_series:
      - series: 'nccr_bundle_stale{model="m", instance="a"}'
        values: 0 1+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NccrStaleBundle", severity="ticket"}', value: 1}

  - name: NccrStaleBundle is silent on a slow copy
    interval: 1m
    input_series:
      - series: 'nccr_bundle_stale{model="m", instance="a"}'
        values: 0 1 1 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrUpstreamDown fires with no traffic
    interval: 1m
    input_series:
      - series: 'nccr_upstream_up{model="m", instance="a"}'
        values: 1 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="NccrUpstreamDown", severity="ticket"}', value: 1}

  - name: NccrUpstreamDown is silent on a restart
    interval: 1m
    input_series:
      - series: 'nccr_upstream_up{model="m", instance="a"}'
        values: 1+0x5 0 0 0 1+0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []

  - name: NccrStaleCredentials fires on a file that stays bad
    interval: 1m
    input_series:
      - series: 'nccr_credentials_stale{model="m", instance="a"}'
        values: 0 1+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="NccrStaleCredentials", severity="ticket"}', value: 1}

  - name: NccrStaleCredentials is silent on a key that follows its certificate
    interval: 1m
    input_series:
      - series: 'nccr_credentials_stale{model="m", instance="a"}'
        values: 0+0x6 1 1 0+0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []

  - name: NccrQuarantineDropping fires on a full disk
    interval: 1m
    input_series:
      - series: 'nccr_quarantine_rows_total{model="m", instance="a", outcome="dropped"}'
        values: 0+1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NccrQuarantineDropping", severity="ticket"}', value: 1}

  - name: NccrQuarantineDropping is silent while rows are stored
    interval: 1m
    input_series:
      - series: 'nccr_quarantine_rows_total{model="m", instance="a", outcome="stored"}'
        values: 0+1x20
      - series: 'nccr_quarantine_rows_total{model="m", instance="a", outcome="dropped"}'
        values: 0+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: NccrAbsent fires when the last replica goes
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x10 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NccrAbsent", severity="ticket"}', value: 1}

  - name: NccrAbsent is silent when one replica replaces another
    interval: 1m
    input_series:
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="a"}'
        values: 0.01+0x10 stale
      - series: 'nccr_calibrated_false_alarm_ratio{model="m", instance="b"}'
        values: _x12 0.01+0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
