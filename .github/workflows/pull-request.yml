name: pull request

on: pull_request

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: bash .ci/run

  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      PROGRAMS: 3000
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install . onnxruntime==1.32.0
      # A fixed seed and count, so that only the change under review can make the job fail.
      - run: fusefuzz run --seed 0 --max-programs "$PROGRAMS" --known baselines/onnxruntime/known-findings.toml --out campaign
      - if: always()
        run: cat campaign/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: campaign
          path: campaign
