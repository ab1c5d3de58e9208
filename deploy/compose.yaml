# The sidecar, Prometheus and Grafana on one machine.
# docs/reference/deployment.md explains the variables.
name: nccr

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  nccr:
    <<: *confined
    build:
      context: ..
      target: cpu
    # Only its owner can read a bundle.
    user: ${BUNDLE_OWNER:?set it to the UID:GID that owns model.nccr}
    environment:
      NCCR_MODE: shadow
      # For Prometheus, on this project's own network.
      NCCR_METRICS_HOST: 0.0.0.0
      NCCR_HTTP_PORT: "8000"
      # A burst can take 45 times as much memory, which `mem_limit` allows for.
      NCCR_MAX_MESSAGE_MIB: "64"
    cpus: 2
    mem_limit: 3g
    # Longer than the sidecar's --grace, which Docker's ten seconds would cut short.
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8001:8001
    volumes:
      # The folder, because a mounted file stays the old one when a new bundle is moved over it.
      - type: bind
        source: ${BUNDLE_DIR:?set it to the absolute path of the folder that holds model.nccr and tokens}
        target: /bundles
        read_only: true
        bind:
          create_host_path: false

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.2.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/nccr.json
      # The dashboard needs nothing from grafana.com.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports:
      - 127.0.0.1:3000:3000
    tmpfs: [/tmp]
    volumes:
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/nccr.json:ro
      - grafana:/var/lib/grafana

volumes:
  grafana:
  prometheus:
