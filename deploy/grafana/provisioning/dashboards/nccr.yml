apiVersion: 1

providers:
  - name: nccr
    type: file
    options:
      path: /etc/grafana/dashboards
