# Copy this to .github/workflows/ in the repository of your kernels. It expects self-hosted runners
# (2.327.1 or later) with a GPU and gemmgate, a plug-in in kernels/gate.hip, and
# kernels/known_failures.toml.
name: nightly GEMM gate

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  prepare:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v5
      - name: Build the plug-in
        run: |
          mkdir -p inputs
          gemmgate build kernels/gate.hip -o inputs/kernels.so
      - uses: actions/upload-artifact@v6
        with:
          name: inputs
          path: inputs
          retention-days: 3
          overwrite: true

  gate:
    needs: prepare
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    strategy:
      fail-fast: false # one failing shard must not cancel the others
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: inputs
          path: inputs
      # A suite gives the same bytes on every machine, and making them is quicker than a download.
      - run: gemmgate generate --suite nightly -o inputs/vectors.h5
      - name: Gate one shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: >
          gemmgate gate inputs/vectors.h5 --kernels inputs/kernels.so --require-gpu
          --known-failures kernels/known_failures.toml
          --shard "$SHARD" --run-id "$GITHUB_RUN_ID" --report shard
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard/results.json
          overwrite: true

  merge:
    needs: gate
    if: ${{ !cancelled() }} # a night with failures is the one that needs its report
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v5 # also clears what an earlier night left on this runner
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - uses: actions/cache/restore@v5
        with:
          path: nights
          key: gemmgate-nights-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gemmgate-nights-
      - name: Merge the shards
        run: |
          mkdir -p nights
          gemmgate report shards/* --report report --history nights
      - name: Show the summary, and keep the last 14 nights
        if: ${{ !cancelled() }}
        run: |
          cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
          mkdir -p "nights/$GITHUB_RUN_ID"
          cp report/results.json "nights/$GITHUB_RUN_ID"
          printf '%s\n' nights/* | sort -V | head -n -14 | xargs -r rm -r
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: nights
          key: gemmgate-nights-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
          overwrite: true
