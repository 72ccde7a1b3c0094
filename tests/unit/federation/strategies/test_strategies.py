"""Each strategy, run by `simulate`, is compared with its recurrence on dense matrices and with transformers."""

import importlib.metadata
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from support.dense_matrices import to_dense, truncate_svd
from transformers import AutoModelForCausalLM

from fedbridge import Plan, Recipe, simulate
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.errors import InputError
from fedbridge.federation.strategies import registry
from fedbridge.federation.strategies.registry import load_strategy
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.simulation.clients import Cohort, create_in_process_trainer
from fedbridge.simulation.simulate import run_federation

EXAMPLE_DIRECTORY = Path(__file__).parents[4] / "examples" / "ffa-lora"
LAYERS = [f"model.layers.{n}.self_attn.{name}" for n in (0, 1) for name in ("q_proj", "o_proj")]
GLOBAL_RANK = 12
LEARNING_RATES = (1e-2, 1e-2, 1e-12)  # The last is negligible, so that round's updates equal their initial values.


def sum_dense_updates(updates):
    return sum(weight * to_dense(update) for weight, update in updates.values())


# Each reference takes the dense global layer G, and `updates` as {hospital: (weight, factors)}. It returns the next G,
# and two functions of a hospital's weight and dense update: its personal model, and its next round's initial value.
def apply_ff_lora(g, updates):
    g = truncate_svd(g + sum_dense_updates(updates), GLOBAL_RANK)
    return g, lambda weight, update: g + (1 - weight) * update, lambda weight, update: (1 - weight) * update


def apply_fedit(g, updates):
    total_weight = sum(weight for weight, _ in updates.values())
    b, a = sum(w * update.b for w, update in updates.values()), sum(w * update.a for w, update in updates.values())
    g = b @ a / total_weight**2
    return g, lambda *_: g, lambda *_: g


def apply_product(g, updates):
    g = g if g.any() else truncate_svd(sum_dense_updates(updates), GLOBAL_RANK)
    return g, lambda _, update: g @ update, lambda _, update: update


def apply_flora(g, updates):
    g = g + sum_dense_updates(updates)
    return g, lambda *_: g, lambda _, update: 0 * update


def apply_local_only(g, updates):
    return g, lambda _, update: update, lambda _, update: update


def apply_ffa_lora(g, updates):
    g = sum_dense_updates(updates)
    return g, lambda *_: g, lambda *_: g


@pytest.fixture
def installed_example(tmp_path, monkeypatch):
    """Register the example's entry points as pip would."""
    groups = tomllib.loads((EXAMPLE_DIRECTORY / "pyproject.toml").read_text())["project"]["entry-points"]
    (dist_info := tmp_path / "site" / "ffa_lora-1.0.dist-info").mkdir(parents=True)
    (dist_info / "METADATA").write_text("Name: ffa-lora\nVersion: 1.0\n")
    (dist_info / "entry_points.txt").write_text(
        "".join(f"[{group}]\n{name} = {target}\n" for group, items in groups.items() for name, target in items.items())
    )
    monkeypatch.syspath_prepend(dist_info.parent)
    monkeypatch.syspath_prepend(EXAMPLE_DIRECTORY)
    monkeypatch.setattr(  # Bypass the cache, and leave it unchanged for other tests.
        registry, "_get_entry_points", lambda: importlib.metadata.entry_points(group="fedbridge.strategies")
    )


def compute_reference_losses(model_directory, deltas, examples):
    """Return transformers' loss on each of `examples`, with the dense `deltas` added to the model's weights."""
    model = AutoModelForCausalLM.from_pretrained(model_directory).requires_grad_(False)
    template = ChatTemplate(model_directory)
    for layer, delta in deltas.items():
        model.get_submodule(layer).weight += torch.tensor(delta, dtype=torch.float32)
    losses = []
    for tokens in (template.encode_example(example.prompt, example.answer, 512) for example in examples):
        labels = [-100] * tokens.answer_start + tokens.ids[tokens.answer_start :]
        losses.append(model(torch.tensor([tokens.ids]), labels=torch.tensor([labels])).loss.item())
    return losses


def read_last_updates(run):
    """Return the (weight, adapter) of each hospital that trained in the last round of `run`."""
    parent_id = run.releases.get_manifest(run.release).parent
    updates = {}
    for name, part in run.rounds[-1].parts.items():
        if part.weight:
            checkpoint = run.sites[name].release_cache.checkpoint
            updates[name] = part.weight, checkpoint.read_adapter(checkpoint.get_record(parent_id))
    return updates


@pytest.mark.parametrize(
    ("strategy", "rank", "apply_reference"),
    [
        ("ff-lora", None, apply_ff_lora),
        ("ff-lora", 8, apply_ff_lora),
        ("fedit", 8, apply_fedit),
        ("ff-lora-product", None, apply_product),
        ("flora", None, apply_flora),
        ("alone", None, apply_local_only),
        ("centralised", 8, apply_fedit),
        ("ffa-lora", 8, apply_ffa_lora),
    ],
)
def test_strategy_matches_its_dense_recurrence(
    tiny_llama, hospitals, tmp_path, installed_example, strategy, rank, apply_reference
):
    expected_global = {layer: np.zeros((64, 64)) for layer in LAYERS}
    expected_initial, expected_personal = {}, {}
    cohort = Cohort(home := tmp_path / "run", hospitals, None, word_weight=0.5, deidentified=False, seed=0)
    releases, trainer = ReleaseStore(home / "server", str(tiny_llama)), create_in_process_trainer("auto", "fp32")
    for round_number, learning_rate in enumerate(LEARNING_RATES, start=1):
        recipe = Recipe(targets=("q_proj", "o_proj"), batch_size=4, learning_rate=learning_rate)
        plan = Plan(
            rounds=round_number, rank=rank, global_rank=GLOBAL_RANK, examples=24, evaluation_cases=3, recipe=recipe
        )
        # `simulate` would refuse to resume with another learning rate.
        run = run_federation(
            cohort, home, releases, load_strategy(strategy), plan, trainer, gated=False, on_round=lambda _: None
        )
        updates = read_last_updates(run)
        for layer in LAYERS:
            layer_updates = {name: (weight, adapter[layer]) for name, (weight, adapter) in updates.items()}
            expected, compute_personal, compute_initial = apply_reference(expected_global[layer], layer_updates)
            actual = to_dense(run.adapter[layer]) if run.adapter else 0
            np.testing.assert_allclose(actual, expected, atol=0.01 * abs(expected).max())
            for name, (weight, update) in layer_updates.items():
                if learning_rate < 1e-9:
                    np.testing.assert_allclose(to_dense(update), expected_initial[name, layer], atol=1e-4)
                expected_initial[name, layer] = compute_initial(weight, to_dense(update))
            weight, update = next(iter(layer_updates.values()))
            expected_global[layer], expected_personal[layer] = expected, compute_personal(weight, to_dense(update))

    name = "oncology" if strategy == "centralised" else next(iter(updates))
    examples, losses = run.sites[name].cases.list_examples("test", 3), run.test_losses(name, "personal")
    assert set(updates) == ({"pooled"} if strategy == "centralised" else {hospital.name for hospital in hospitals})
    assert losses == pytest.approx(compute_reference_losses(tiny_llama, expected_personal, examples), abs=1e-3)
    assert np.mean(losses) < np.mean(run.test_losses(name, "base"))


def test_centralised_baseline_pools_only_training_cases(tiny_llama, hospitals):
    run = simulate(hospitals, Plan(examples=8, evaluation_cases=1), strategy="centralised", model=tiny_llama)

    def list_training_questions(name):
        return [case.question for case in run.sites[name].cases.sample_training_cases(9_999, seed=0)]

    expected = [question for hospital in hospitals for question in list_training_questions(hospital.name)]
    assert sorted(list_training_questions("pooled")) == sorted(expected)


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"strategy": "fedit"}, "the hospitals' are 4, 8, 16; set one with --rank"),
        ({"strategy": "ff-lora-product"}, "unlike this model's v_proj; try the targets q_proj, o_proj"),
        ({"strategy": "fedprox"}, "choose one of ff-lora, fedit"),
        ({"plan": Plan(quorum=4)}, "there are 3 hospitals; lower it, or invite more"),
        ({"plan": Plan(per_round=2)}, "lower the quorum"),
        ({"preset": "paper-3"}, "choose paper-1 or paper-2"),
    ],
)
def test_infeasible_run_is_rejected_with_the_fix(tiny_llama, hospitals, options, fix):
    with pytest.raises(InputError, match=fix):
        simulate(hospitals, model=tiny_llama, **options)


def test_home_cannot_be_resumed_with_another_strategy(tiny_llama, hospitals, tmp_path):
    simulate(hospitals, Plan(examples=3, evaluation_cases=1), model=tiny_llama, home=tmp_path)

    with pytest.raises(InputError, match="choose another home"):
        simulate(hospitals, strategy="flora", model=tiny_llama, home=tmp_path)
