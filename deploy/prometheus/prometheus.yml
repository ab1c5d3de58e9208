# For deploy/compose.yaml. Alerts show at /alerts; add an `alerting` section to have them sent.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: nccr
    static_configs:
      - targets: ["nccr:8002"]
