import json

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from peft import PeftModel
from support.demo_process import read_ledger, run_fedbridge, wait_until
from support.services import HOSPITALS, get_status, wait_for_status
from support.simulations import simulate_demo
from transformers import AutoModelForCausalLM

from fedbridge.answering.engine.onnx_engine import OnnxEngine
from fedbridge.client.update_checkpoint import UpdateCheckpoint
from fedbridge.federation.adapters import PEFT_WEIGHTS_FILE, read_adapter
from fedbridge.training import worker

LAYER = "model.layers.1.self_attn.q_proj"


def to_dense(adapter):
    return adapter[LAYER].b @ adapter[LAYER].a


@pytest.fixture
def second_round(demo):
    return demo.snapshot.status.rounds[1]


def test_the_demo_reports_losses_that_training_lowered(demo, second_round):
    assert set(second_round.parts) == set(HOSPITALS)
    for name, participant in second_round.parts.items():
        losses = participant.scores.test
        assert losses.cases == 16
        assert losses.global_ < losses.base
        row = [name, "16", *(f"{loss:.3f}" for loss in (losses.base, losses.global_, losses.personal))]
        assert row in [line.split() for line in demo.output.splitlines()]


def test_a_run_over_flower_and_the_same_run_in_one_process_give_the_same_release(demo, tiny_llama, tmp_path):
    status = demo.snapshot.status

    assert simulate_demo(demo, status.run.plan, tiny_llama, tmp_path).release == status.release


def test_hospitals_of_mixed_rank_each_keep_the_part_of_their_update_that_was_not_merged(demo, second_round):
    ranks = set()
    for name in HOSPITALS:
        checkpoint = UpdateCheckpoint(demo.snapshot.directory / name / "latest")
        release = demo.snapshot.get_release(name)
        update = checkpoint.read_adapter(checkpoint.get_record(release.manifest.parent))
        ranks.add(update[LAYER].rank)

        expected = to_dense(read_adapter(release.global_path)) + (1 - second_round.parts[name].weight) * to_dense(
            update
        )

        np.testing.assert_allclose(to_dense(read_adapter(release.personal_path)), expected, atol=1e-6)
    assert ranks == {16, 8, 4}


def test_status_counts_the_bytes_of_a_round(demo, second_round):
    participant, manifest = second_round.parts["oncology"], demo.snapshot.get_release("oncology").manifest
    entries, blobs = read_ledger(demo.get_node_home("oncology")), demo.snapshot.directory / "blobs"

    assert participant.bytes_up in [entry["size"] for entry in entries if entry["digest"] in manifest.weights]
    assert participant.bytes_down == sum((blobs / name).stat().st_size for name in manifest.files)


@pytest.mark.parametrize("model", ["global", "personal"])
def test_a_released_adapter_gives_the_trainers_logits_in_peft_and_the_engine(demo, tiny_llama, model):
    release = demo.snapshot.get_release("oncology")
    engine = OnnxEngine(tiny_llama, release.manifest.targets, "fp32")
    ids = engine.chat_template.encode_prompt("Is radiation used for cancer?")
    peft = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_llama), release.directory / model)

    expected = worker.compute_logits(tiny_llama, ids, [release.directory / model / PEFT_WEIGHTS_FILE])

    assert abs(expected - worker.compute_logits(tiny_llama, ids)).max() > 0.05
    np.testing.assert_allclose(peft(torch.tensor([ids])).logits[0].detach(), expected, atol=1e-4)
    served = engine.load_adapter(read_adapter(release.personal_path if model == "personal" else release.global_path))
    np.testing.assert_allclose(engine.compute_next_logits(ids, served), expected[-1], atol=1e-4)


def test_the_exported_adapter_is_the_one_that_hospitals_serve(demo, tmp_path):
    status = demo.snapshot.status

    run_fedbridge("releases", "export", "--out", tmp_path, "--home", demo.home)

    served = demo.snapshot.get_release("general-1").directory / "global"
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        assert (tmp_path / name).read_bytes() == (served / name).read_bytes()
    card = ModelCard.load(tmp_path / "README.md")
    example_count = sum(part.examples for round_status in status.rounds for part in round_status.parts.values())
    assert card.data.base_model == status.base_model
    assert f"| Examples, over all rounds | {example_count} |" in card.text
    assert not any(name in card.text for name in HOSPITALS)


def test_the_ledger_lists_each_update_that_a_release_merged(demo):
    entries = [entry for name in HOSPITALS for entry in read_ledger(demo.get_node_home(name))]

    merged = demo.snapshot.get_release("oncology").manifest.weights

    assert len(merged) == 3
    assert merged.keys() <= {entry["digest"] for entry in entries if entry["kind"] == "adapter"}


@pytest.mark.usefixtures("restore_release")
def test_a_rollback_serves_the_previous_global_and_personal_models_everywhere(demo):
    previous, current = (round_status.release for round_status in demo.snapshot.status.rounds)
    releases = json.loads(run_fedbridge("releases", "list", "--json", "--home", demo.home).stdout)["releases"]

    run_fedbridge("releases", "rollback", "--home", demo.home)

    wait_for_status(demo, lambda status: {hospital.release for hospital in status.hospitals} == {previous})
    assert [release["id"] for release in releases if release["state"] == "serving"] == [current]
    assert demo.send_question("What is gout?", model="oncology")[1]["release"] == previous
    assert (demo.get_node_home("oncology") / "releases" / previous / "personal").exists()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (("--strategy", "fedit", "--rank", 0, "--from-base"), "set one with --rank"),
        (("--strategy", "fedit", "--rank", 8), "start again with --from-base"),
        (("--strategy", "flora"), "is a baseline"),
        (("--quorum", 9), "lower it, or invite more"),
        (("--rank", 999), "rank: Input should be less than or equal to 256"),
    ],
)
def test_an_impossible_run_is_refused_before_it_starts(demo, options, remedy):
    before = get_status(demo)

    result = run_fedbridge("rounds", "start", *options, "--home", demo.home, check=False)

    assert result.returncode == 2 and remedy in result.stderr
    assert (get_status(demo).run, get_status(demo).head) == (before.run, before.head)


def test_a_run_that_site_policies_forbid_waits_and_reports_the_cause(demo):
    run_fedbridge("rounds", "start", "--rank", 128, "--home", demo.home)
    try:
        wait_until(lambda: "0 of 3 can train" in get_status(demo).run.detail)
        assert {h.excuse for h in get_status(demo).hospitals} == {"its policy allows a rank of at most 64"}
    finally:
        run_fedbridge("rounds", "stop", "--home", demo.home)
