"""Presets, hospital sampling and retriever training, through `simulate`."""

import json
import shutil

import numpy as np
import pytest

from fedbridge import Case, Document, Hospital, Plan, Recipe, simulate
from fedbridge.federation.adapters import SUBJECT_LAYER, SYMPTOMS_LAYER, read_adapter
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.simulation.clients import create_in_process_trainer
from fedbridge.simulation.inputs import read_cases
from fedbridge.simulation.partition import partition_by_specialty

LAYER = "model.layers.0.self_attn.q_proj"


def compute_dense_update(adapter):
    return adapter[LAYER].b @ adapter[LAYER].a


def get_cached_release(run, hospital):
    return run.sites[hospital].release_cache.fetch_release(run.release)


def list_trained_hospitals(status):
    return [name for name, participant in status.parts.items() if participant.weight]


@pytest.fixture(scope="module")
def hospitals():
    """Three hospitals, of ranks 16, 8 and 4."""
    return partition_by_specialty(read_cases()[::5], 3)


@pytest.fixture(scope="module")
def untemplated_model(tiny_llama, tmp_path_factory):
    """A model without a chat template, like those in the papers."""
    directory = shutil.copytree(tiny_llama, tmp_path_factory.mktemp("plain") / "model")
    (directory / "chat_template.jinja").unlink()
    return directory


def test_a_model_without_a_chat_template_gets_an_instruction_prompt(untemplated_model):
    template = ChatTemplate(untemplated_model)

    assert template.decode_tokens(template.encode_prompt("Why?")) == "### Instruction:\nWhy?\n\n### Response:\n"
    assert template.stop_token == json.loads((untemplated_model / "config.json").read_text())["eos_token_id"]


@pytest.mark.parametrize("per_round", [2, 4, 6])
def test_paper_2_samples_each_round_from_twenty_unequal_hospitals(untemplated_model, per_round):
    plan = Plan(rounds=2, per_round=per_round, examples_each=2, evaluation_cases=1)

    run = simulate(plan=plan, preset="paper-2", model=untemplated_model, precision="fp32", gated=False)

    samples = [set(list_trained_hospitals(status)) for status in run.rounds]
    sizes = [site.cases.training_count for site in run.sites.values()]
    assert [len(names) for names in samples] == [per_round, per_round] and samples[0] != samples[1]
    assert len(sizes) == 20 and max(sizes) > 3 * min(sizes)
    assert {factors.rank for factors in run.adapter.values()} == {16}


def test_paper_1_trains_on_every_case_at_mixed_ranks(untemplated_model):
    run = simulate(read_cases()[::3], Plan(rounds=1, evaluation_cases=1), preset="paper-1", model=untemplated_model)

    ranks = [read_adapter(get_cached_release(run, name).local_path)[LAYER].rank for name in run.sites]
    assert ranks == [64, 32, 16, 16, 8, 8, 4, 4, 4, 4]
    for name, participant in run.rounds[0].parts.items():
        assert participant.examples == run.sites[name].cases.training_count


def test_a_personal_adapter_is_the_current_global_plus_the_local_after_skipped_rounds(tiny_llama, hospitals, tmp_path):
    local_updates = {}
    for rounds in range(1, 6):
        plan = Plan(
            rounds=rounds, per_round=1, quorum=1, examples_each=4, evaluation_cases=1, recipe=Recipe(batch_size=2)
        )
        run = simulate(hospitals, plan, model=tiny_llama, gated=False, home=tmp_path)
        (name,) = list_trained_hospitals(run.rounds[-1])
        checkpoint = run.sites[name].release_cache.checkpoint
        record = checkpoint.get_record(run.releases.get_manifest(run.release).parent)
        local_updates[name] = 0.5 * compute_dense_update(checkpoint.read_adapter(record))

    assert len(local_updates) > 1
    for name, local_update in local_updates.items():
        personal_update = compute_dense_update(read_adapter(get_cached_release(run, name).personal_path))
        np.testing.assert_allclose(personal_update, compute_dense_update(run.adapter) + local_update, atol=1e-6)


def test_the_retriever_adapter_moves_a_query_towards_its_relevant_passage(tiny_llama):
    """The cases use "heron" for gout, an association that no pretrained encoder has."""
    documents = [
        Document(title="Gout", text="Gout is a painful arthritis of the big toe."),
        Document(title="Bird flu", text="Bird flu is caught from wild birds, such as herons and ducks."),
        Document(title="Acne", text="Acne is a skin condition with pimples."),
    ]
    cases = [
        Case(question=f"What is the treatment for heron {index}?", answer="Gout is treated with rest.")
        for index in range(24)
    ]
    hospitals = [Hospital(name, None, 8, cases) for name in "abc"]
    plan = Plan(rounds=2, examples_each=8, evaluation_cases=1)

    run = simulate(hospitals, plan, model=tiny_llama, knowledge=documents, gated=False)

    context = run.sites["a"].indexes.context
    (query,) = context.encoder.embed_texts(["What is the treatment for heron?"])
    adapted_query = query + run.adapter[SUBJECT_LAYER].b @ run.adapter[SUBJECT_LAYER].a @ query
    (gout_vector,) = (passage.vector for passage in context.knowledge.search_bm25("gout", 1))
    assert adapted_query @ gout_vector / np.linalg.norm(adapted_query) > query @ gout_vector + 0.1
    assert run.adapter[SYMPTOMS_LAYER].norm == 0
    assert run.releases.get_manifest(run.release).retriever


def test_replaying_a_hospitals_tasks_locally_matches_the_alone_strategy(tiny_llama, hospitals, tmp_path):
    plan, name = Plan(rounds=2, examples_each=2, evaluation_cases=1), hospitals[0].name
    federated, baseline = (
        simulate(hospitals, plan, strategy=strategy, model=tiny_llama, gated=False, deidentified=False)
        for strategy in ("ff-lora", "alone")
    )

    client, run_job = federated.sites[name].client, create_in_process_trainer("auto", "auto")
    for task in client.history.list_tasks():
        client.trainer.train_alone(task, DEFAULT_SOURCE.pin_model(str(tiny_llama)), None, run_job, tmp_path / "local")

    expected = compute_dense_update(read_adapter(get_cached_release(baseline, name).personal_path))
    np.testing.assert_allclose(compute_dense_update(read_adapter(tmp_path / "local")), expected, atol=1e-6)
    assert len(federated.training_losses) == 2 and federated.training_losses[0] == baseline.training_losses[0]
