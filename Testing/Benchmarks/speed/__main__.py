"""`python3 run.py bench`, or in an environment of your own, `python Testing/Benchmarks/speed`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    from Benchmarks.speed.harness import main

    sys.exit(main())
