"""Verify that sound passes give no finding.

Usage: python benchmarks/soundness.py [PROGRAM_COUNT] [OPTIONS OF RUN...]
"""

import sys

from harness import FUSION_PASSES, run_fusefuzz

if __name__ == "__main__":
    program_count = sys.argv[1] if sys.argv[1:] else 1_000_000
    result = run_fusefuzz("run", "--target", f"{FUSION_PASSES}:FUSIONS", "--max-programs", program_count, *sys.argv[2:])
    print(result.output[result.output.find("Passes fired") :])
    sys.exit(result.exit_status)
