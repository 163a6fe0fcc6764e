name: checks

on:
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, .ci/install && PATH=/opt/candor-ci/bin:$PATH make test-dist]
    # The checks need Debian 12, and a root that may make namespaces.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # .ci/apidiff looks for the last release
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          micromamba-version: 2.9.0-0
          init-shell: none
      # The checkout belongs to the runner's user, and .ci/run also reads it from a user namespace.
      - run: chown -R root:root .
      - run: ${{ matrix.command }}
