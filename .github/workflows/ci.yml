name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # The gate builds the revision that .ci/baseline names.
          fetch-depth: 0
      - run: rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt && rustup default 1.100
      - uses: actions/setup-java@v5
        with:
          # Spark needs 17 or later, whatever the image's default is.
          distribution: temurin
          java-version: 21
      - run: .ci/run
      - name: Put the gate's report in the job summary
        if: ${{ !cancelled() && hashFiles('reports/latest/gate/report.md') != '' }}
        run: cat reports/latest/gate/report.md >> "$GITHUB_STEP_SUMMARY"
