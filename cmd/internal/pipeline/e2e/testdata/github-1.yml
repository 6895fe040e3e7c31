# Written by `stackrun ci generate github`.
#
# A pull request is planned. A push to main applies what has changed since
# the last run that succeeded, so THE FIRST RUN APPLIES EVERY UNIT.
name: "stackrun"

on:
  pull_request:
  push:
    branches: ["main"]
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:
    inputs:
      all:
        description: Apply every unit
        type: boolean
      since:
        description: Apply what has changed since this commit
        type: string

permissions: {}

# One apply at a time, and none is cancelled for a newer one. A run that is
# dropped from the queue loses nothing: the next one takes over its units.
concurrency:
  group: ${{ github.workflow_ref }}-${{ github.event_name == 'schedule' && 'drift' || 'change' }}
  cancel-in-progress: false

# Steps end in exec because GitHub signals only a step's shell when it cancels.
defaults:
  run:
    shell: bash

jobs:
  plan:
    # A plan runs the pull request's code with credentials, so forks get none.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ["ubuntu-latest"]
    permissions:
      contents: read
    env:
      STACKRUN_CI_JOB: plan
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Make room for providers and reports
        run: |
          mkdir -p "$RUNNER_TEMP/providers" "$RUNNER_TEMP/reports"
          echo "TF_PLUGIN_CACHE_DIR=$RUNNER_TEMP/providers" >>"$GITHUB_ENV"
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/providers
          key: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-${{ github.job }}
          restore-keys: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-
      - run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
      - name: Check that this workflow can apply every unit
        run: |-
          exec stackrun -C 'my infra' ci select github --max-jobs 256 --max-waves 2 --check
      - name: Plan
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |-
          exec stackrun -C 'my infra' plan --changed-since "$BASE" \
            --report "$RUNNER_TEMP/reports/plan.md" --report "$RUNNER_TEMP/reports/plan.json" -- -lock=false
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: plan
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true

  select:
    if: (github.event_name == 'push' || github.event_name == 'workflow_dispatch') && github.ref == 'refs/heads/main'
    runs-on: ["ubuntu-latest"]
    permissions:
      actions: read # to learn which commits earlier runs applied
      contents: read
    env:
      STACKRUN_CI_JOB: select
    outputs:
      waves: ${{ steps.select.outputs.waves }}
      wave-1: ${{ steps.select.outputs.wave-1 }}
      wave-2: ${{ steps.select.outputs.wave-2 }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
      - name: Select the units to apply
        id: select
        env:
          GITHUB_TOKEN: ${{ github.token }}
          STACKRUN_ALL: ${{ inputs.all }}
          STACKRUN_CHANGED_SINCE: ${{ inputs.since }}
        run: |-
          exec stackrun -C 'my infra' ci select github --max-jobs 256 --max-waves 2

  # A wave runs over empty waves before it, but never after a failure. GitHub
  # blanks an output that looks like a secret: that fails the wave, since only
  # an empty list skips it.
  wave-1:
    name: apply ${{ matrix.name }}
    needs: [select]
    if: >-
      !cancelled() && needs.select.result == 'success'
      && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')
      && needs.select.outputs.wave-1 != '{"include":[]}'
    strategy:
      fail-fast: false # a failure must not interrupt other applies
      matrix: ${{ fromJSON(needs.select.outputs.wave-1) }}
    runs-on: ["ubuntu-latest"]
    permissions:
      actions: read
      contents: read
    env:
      STACKRUN_CI_JOB: apply
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Make room for providers and reports
        run: |
          mkdir -p "$RUNNER_TEMP/providers" "$RUNNER_TEMP/reports"
          echo "TF_PLUGIN_CACHE_DIR=$RUNNER_TEMP/providers" >>"$GITHUB_ENV"
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/providers
          key: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-${{ github.job }}
          restore-keys: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-
      - run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
      - name: Refuse to undo a newer run
        if: github.run_attempt != '1'
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec stackrun ci guard github
      - name: Apply
        env:
          UNITS: ${{ matrix.args }} # quoted for the shell by stackrun
          REPORT: wave-1-${{ matrix.index }}.json
        run: |-
          eval "set -- $UNITS"
          exec stackrun -C 'my infra' apply --auto-approve --ordered --exact --report "$RUNNER_TEMP/reports/$REPORT" "$@"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: apply-1-${{ matrix.index }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true

  wave-2:
    name: apply ${{ matrix.name }}
    needs: [select, wave-1]
    if: >-
      !cancelled() && needs.select.result == 'success'
      && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')
      && needs.select.outputs.wave-2 != '{"include":[]}'
    strategy:
      fail-fast: false # a failure must not interrupt other applies
      matrix: ${{ fromJSON(needs.select.outputs.wave-2) }}
    runs-on: ["ubuntu-latest"]
    permissions:
      actions: read
      contents: read
    env:
      STACKRUN_CI_JOB: apply
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Make room for providers and reports
        run: |
          mkdir -p "$RUNNER_TEMP/providers" "$RUNNER_TEMP/reports"
          echo "TF_PLUGIN_CACHE_DIR=$RUNNER_TEMP/providers" >>"$GITHUB_ENV"
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/providers
          key: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-${{ github.job }}
          restore-keys: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-
      - run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
      - name: Refuse to undo a newer run
        if: github.run_attempt != '1'
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec stackrun ci guard github
      - name: Apply
        env:
          UNITS: ${{ matrix.args }} # quoted for the shell by stackrun
          REPORT: wave-2-${{ matrix.index }}.json
        run: |-
          eval "set -- $UNITS"
          exec stackrun -C 'my infra' apply --auto-approve --ordered --exact --report "$RUNNER_TEMP/reports/$REPORT" "$@"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: apply-2-${{ matrix.index }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true

  report:
    needs: [select, wave-1, wave-2]
    if: ${{ !cancelled() && needs.select.result == 'success' && needs.select.outputs.waves != '0' }}
    runs-on: ["ubuntu-latest"]
    permissions:
      contents: read
    env:
      STACKRUN_CI_JOB: report
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
      - uses: actions/download-artifact@v7
        with:
          pattern: apply-*
          path: ${{ runner.temp }}/reports
          merge-multiple: true
      - name: Join the reports
        run: stackrun report merge --format markdown "$RUNNER_TEMP"/reports/*.json >>"$GITHUB_STEP_SUMMARY"

  drift:
    if: github.event_name == 'schedule'
    runs-on: ["ubuntu-latest"]
    permissions:
      contents: read
    env:
      STACKRUN_CI_JOB: drift
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          ref: "main"
      - name: Make room for providers and reports
        run: |
          mkdir -p "$RUNNER_TEMP/providers" "$RUNNER_TEMP/reports"
          echo "TF_PLUGIN_CACHE_DIR=$RUNNER_TEMP/providers" >>"$GITHUB_ENV"
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/providers
          key: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-${{ github.job }}
          restore-keys: stackrun-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/.terraform.lock.hcl') }}-
      - run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
      - name: Look for drift
        run: |-
          exec stackrun -C 'my infra' drift --all --detailed-exitcode \
            --report "$RUNNER_TEMP/reports/drift.md" --report "$RUNNER_TEMP/reports/drift.json" -- -lock=false
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: drift
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true
