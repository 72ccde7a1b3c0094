"""FFA-LoRA (Sun et al., 2024): every hospital freezes the same random A, so averaging B is exact."""

import numpy as np

from fedbridge import Adapter, Factors, Plan, Start, Strategy, Weighted, simulate


class FFALoRA(Strategy):
    name = "ffa-lora"
    equal_ranks = True

    def begin(self, shared: Adapter, own: Adapter, blank: Adapter) -> Start:
        return Start(trained=blank | shared, trains_a=False)

    def merge(self, shared: Factors | None, updates: Weighted, rank: int) -> Factors:
        weights, factors = zip(*updates, strict=True)
        b = np.average([update.b for update in factors], axis=0, weights=weights)
        return Factors(b=b.astype(np.float32), a=(shared or factors[0]).a)


if __name__ == "__main__":
    run = simulate(plan=Plan(rounds=2, rank=8, examples_each=16, evaluation_cases=8), strategy=FFALoRA(), hospitals=3)
    for hospital in run.sites:
        print(hospital, *(f"{model} {np.mean(run.test_losses(hospital, model)):.3f}" for model in ("base", "global")))
