from fedbridge.federation.recipe import Recipe
from fedbridge.privacy.canaries import compute_exposures, generate_canaries
from fedbridge.training import worker
from fedbridge.training.job import EvalSpec, Example, TrainerJob, TrainSpec


def test_exposure_separates_memorised_canaries_from_untrained_ones(tiny_llama, tmp_path):
    canaries = generate_canaries(seed=0)
    examples = [
        Example(prompt=canary.question, answer=canary.answers[0]) for canary in canaries for _ in range(canary.repeats)
    ]
    train_spec = TrainSpec(examples=examples, rank=16, seed=0, output_path=tmp_path / "trained")
    eval_specs = {
        canary.question: EvalSpec(
            examples=[Example(prompt=canary.question, answer=answer) for answer in canary.answers],
            adapters=[train_spec.output_path],
        )
        for canary in canaries
    }
    recipe = Recipe(targets=("v_proj", "down_proj"), learning_rate=1e-2, epochs=8)
    job = TrainerJob(model=tiny_llama, recipe=recipe, precision="fp32", train_spec=train_spec, eval_specs=eval_specs)

    nats = {question: losses.nats for question, losses in worker.execute_job(job).losses.items()}

    untrained, *_, most_repeated = compute_exposures(canaries, nats)
    assert untrained.bits < 3
    assert most_repeated.guessed == 4
