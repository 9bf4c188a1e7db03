name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      MOORAGE_REQUIRE_UPSTREAM: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # a test applies the last release first
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false # there is no go.sum; the next step keeps Go's caches
      - name: Keep charts, upstream files and programs between runs
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/moorage
            ~/.cache/go-build
            ~/go/pkg/mod
          key: moorage-${{ runner.os }}-${{ hashFiles('src/moorage/tools.py', 'src/moorage/components/**/versions.py', 'tests/support/fetch_upstream.py', 'tests/live/**') }}
          restore-keys: moorage-${{ runner.os }}-
      - run: sudo apt-get install --yes busybox
      - run: make upstream
      - run: .ci/run
      - run: make long
      - name: Allow the unprivileged user namespaces that make live runs in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make live

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Start a cluster with the kind that the runner has
        run: kind create cluster --kubeconfig "$RUNNER_TEMP/kind" --wait 5m
      - run: make e2e CLUSTER="$RUNNER_TEMP/kind"
