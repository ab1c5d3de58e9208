name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Install Prometheus, which the tests run
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install prometheus
      - run: scripts/lint-deploy
      - run: scripts/test

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: docker build --target cpu .
      - name: Start it as deploy/compose.yaml does, and wait until it is healthy
        run: |
          BUNDLE_OWNER=$(id -u):$(id -g)
          export BUNDLE_OWNER BUNDLE_DIR=$RUNNER_TEMP/bundles GRAFANA_PASSWORD=unused
          install -D -m 600 tests/golden/format-3.nccr "$BUNDLE_DIR/model.nccr"
          openssl rand -hex 32 > "$BUNDLE_DIR/tokens"
          trap 'docker compose -f deploy/compose.yaml logs' EXIT
          docker compose -f deploy/compose.yaml up --wait --wait-timeout 180 nccr
