name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      BUDGET: 10m
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install .
      # Without --seed each shard draws a fresh one. New findings fail the merged report, not the shard.
      - run: fusefuzz run --max-time "$BUDGET" --known baselines/onnxruntime/known-findings.toml --out "campaigns/$SHARD" || test $? -eq 1
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: campaign-${{ matrix.shard }}
          path: campaigns

  report:
    needs: fuzz
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: campaign-*
          path: campaigns
          # Each artifact contains its own directory, so the layout is the same for one artifact as for four.
          merge-multiple: true
      - run: fusefuzz merge campaigns/* --out merged
      - if: always()
        run: cat merged/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: merged
