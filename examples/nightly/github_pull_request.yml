# Copy this to .github/workflows/ in the repository of your kernels. It gates each pull request on the
# emulator, so it needs no GPU. It expects a plug-in in kernels/gate.hip, and two repository
# variables: GEMMGATE_REPOSITORY, as owner/name, and GEMMGATE_COMMIT.
name: GEMM gate without a GPU

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          path: new
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.GEMMGATE_REPOSITORY }}
          ref: ${{ vars.GEMMGATE_COMMIT }}
          path: gemmgate
      - run: gemmgate/scripts/deps build
      - uses: actions/cache@v5
        id: installed
        with:
          path: installed
          key: gemmgate-${{ vars.GEMMGATE_COMMIT }}
      - name: Build gemmgate
        if: steps.installed.outputs.cache-hit != 'true'
        run: |
          cmake -S gemmgate --preset default -DGEMMGATE_BACKENDS=cpu
          cmake --build gemmgate/build
          cmake --install gemmgate/build --prefix installed
      - name: Gate the kernels, with the sanitizer
        run: |
          installed/bin/gemmgate build new/kernels/gate.hip --backend cpu --sanitize -o new.so
          installed/bin/gemmgate gate --kernels new.so --sanitize --report report
      - name: Say which bits have changed
        run: |
          installed/bin/gemmgate build old/kernels/gate.hip --backend cpu --sanitize -o old.so
          installed/bin/gemmgate audit old.so new.so --allow changed,fixed,added,removed --report report/audit
      - if: ${{ !cancelled() }}
        run: find report -name summary.md -exec cat {} + >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
