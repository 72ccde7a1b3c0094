"""Run `simulate()` in a home, with whichever version is installed, and print a summary as JSON.

Usage: run_simulation.py HOME MODEL CASES_FILE DOCUMENTS_FILE ROUND_COUNT
"""

import json
import sys

from fedbridge import Plan, simulate

if __name__ == "__main__":
    home, model, cases_file, documents_file, round_count = sys.argv[1:]
    plan = Plan(rounds=int(round_count), quorum=2, examples_each=16)
    simulation = simulate(cases_file, plan, hospitals=2, model=model, knowledge=documents_file, home=home)
    summary = {
        "releases": [entry.release for entry in simulation.rounds],
        "training_losses": simulation.training_losses,
    }
    print(json.dumps(summary))
