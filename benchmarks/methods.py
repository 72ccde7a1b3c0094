"""Compare the strategies on the same hospitals, examples and test cases, before any gate.

    python benchmarks/methods.py --cases consultations.jsonl --home SCRATCH

With the same SCRATCH, a rerun resumes.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from fedbridge import Plan, Recipe, simulate, statistics

STRATEGIES = ("ff-lora", "fedit", "flora", "alone", "centralised", "ff-lora-product")
Losses = dict[str, dict[str, list[float]]]  # by model, then by hospital


def measure_strategy(options: argparse.Namespace, strategy: str, rounds: int) -> Losses:
    saved = options.home / f"{strategy}-{rounds}.json"
    if not saved.exists():
        targets = ("q_proj", "o_proj") if strategy == "ff-lora-product" else Recipe().targets
        plan = Plan(
            rounds=rounds,
            rank=options.rank,
            examples_each=options.examples,
            evaluation_cases=30,
            recipe=Recipe(batch_size=4, targets=targets),
        )
        run = simulate(
            options.cases,
            plan,
            strategy=strategy,
            model=options.model,
            gated=False,
            deidentified=False,
            seed=options.seed,
            home=options.home / strategy,
            on_round=lambda finished: print(f"{strategy}: round {finished.number}", file=sys.stderr, flush=True),
        )
        models = ("base", "global", "personal")
        saved.write_text(json.dumps({m: {name: run.test_losses(name, m) for name in run.sites} for m in models}))
    return json.loads(saved.read_text())


def concatenate_losses(losses: dict[str, list[float]], general: bool | None = None) -> np.ndarray:
    return np.concatenate([values for name, values in losses.items() if general in (None, name.startswith("general"))])


def format_difference(ours: np.ndarray, theirs: np.ndarray) -> str:
    low, high = statistics.compute_bootstrap_interval([paired := ours - theirs])
    return f"{paired.mean():+.3f} ({low:+.3f}, {high:+.3f})"


def format_table(results: dict[str, Losses]) -> str:
    ours = results["ff-lora"]
    rows = {"base": ours["base"]}
    for strategy, losses in results.items():
        global_, personal = losses["global"], losses["personal"]
        rows |= {f"{strategy}, global": global_} if global_ != losses["base"] else {}
        rows |= {f"{strategy}, personal": personal} if personal != global_ else {}
    lines = [
        "| Model | Specialised | General | FF-LoRA's personal, less this | Its global, less this |",
        "|---" * 5 + "|",
    ]
    for name, losses in rows.items():
        means = [f"{concatenate_losses(losses, general).mean():.3f}" for general in (False, True)]
        gaps = [
            "" if ours[m] == losses else format_difference(concatenate_losses(ours[m]), concatenate_losses(losses))
            for m in ("personal", "global")
        ]
        lines.append(f"| {' | '.join([name, *means, *gaps])} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--model")
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES)
    parser.add_argument("--rounds", type=int, nargs="+", default=[3, 10])
    parser.add_argument("--examples", type=int, default=16, help="a hospital, a round")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.home.mkdir(parents=True, exist_ok=True)

    for rounds in sorted(options.rounds):
        strategies = dict.fromkeys(["ff-lora", *options.strategies])
        results = {strategy: measure_strategy(options, strategy, rounds) for strategy in strategies}
        print(f"\nAfter {rounds} rounds\n\n{format_table(results)}", flush=True)


if __name__ == "__main__":
    main()
