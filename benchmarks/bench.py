"""Time FedBridge beside the baseline stack, on the same work and with default settings. Exits 1 if a target is missed.

    python benchmarks/bench.py --data DIRECTORY [PATH ...]

DIRECTORY holds medquad/. Every path together takes about an hour on two cores.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from speed import knowledge, limits, network, search, training
from speed.table import HEADER
from speed.workload import Workload

from fedbridge.models import hub

PATHS = {
    "training": training.measure_rows,
    "network": network.measure_rows,
    "decoding": limits.measure_decoding,
    "search": search.measure_rows,
    "import": knowledge.measure_rows,
    "demo": network.measure_sample_demo,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", choices=[*PATHS, []], metavar="PATH", help=f"of {', '.join(PATHS)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0, help="draws the cases, documents and questions")
    parser.add_argument("--scale", type=float, default=1, help="multiplies their numbers")
    parser.add_argument("--model", default=hub.DEFAULT_BASE_MODEL)
    options = parser.parse_args()

    print(HEADER)
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload(options.data, Path(scratch), options.seed, options.scale, options.model)
        for path in options.paths or PATHS:
            for row in PATHS[path](workload):
                print(row, flush=True)
                missed |= row.missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
