import pytest
from support.hospital_data import FakeReleaseServer, create_constant_adapter, create_consultations

from fedbridge.client.candidate_evaluator import plan_gated_evaluation, plan_ungated_evaluation
from fedbridge.client.case_store import CaseStore
from fedbridge.client.hospital_client import HospitalClient
from fedbridge.federation import adapters
from fedbridge.federation.recipe import Recipe
from fedbridge.privacy.ledger import encode_update
from fedbridge.protocol.rounds import EvaluateTask
from fedbridge.protocol.wire import compute_digest
from fedbridge.training.job import ExampleLosses, TrainerResult


def compute_fake_loss(adapter_path):
    """Return the distance of the adapter's mean weight change from 3."""
    factors = adapters.read_adapter(adapter_path).get("q_proj")
    return abs(3 - (factors.b @ factors.a).mean()) if factors else 3


def run_fake_job(base_model, recipe, train_spec, eval_specs):
    losses = {
        name: ExampleLosses(nats=[compute_fake_loss(next(iter(spec.adapters), None))], tokens=[1], characters=[1])
        for name, spec in eval_specs.items()
    }
    return TrainerResult(losses=losses, device="cpu", precision="fp32")


@pytest.mark.parametrize(
    ("plan_evaluation", "expected_losses"),
    [(plan_gated_evaluation, [1, 1, 0.5]), (plan_ungated_evaluation, [1, 7, 0.5])],
)
def test_worse_personal_model_is_rejected_only_by_gated_evaluation(tmp_path, plan_evaluation, expected_losses):
    server, cases = FakeReleaseServer(), CaseStore(tmp_path, b"secret", None)
    cases.add_cases(create_consultations(range(40)))
    client = HospitalClient(tmp_path, cases, b"secret", server.fetch_blob, plan_evaluation=plan_evaluation)
    task_fields = {"recipe": Recipe(), "strategy": "ff-lora", "quorum": 3, "seconds": 1, "cases": 4}
    serving_id, reported_losses = server.publish_release(None), []

    for weight_change in (1, 9, 1.5):
        update = create_constant_adapter(weight_change)
        client.releases.checkpoint.save_update(update, serving_id, task_digest="", example_count=1, recipe=Recipe())
        candidate_id = server.publish_release(serving_id, {compute_digest(encode_update(update)): 0})
        reply = client.evaluate(EvaluateTask(release=candidate_id, serving=serving_id, **task_fields), run_fake_job)

        assert reply.scores.test.personal == compute_fake_loss(
            client.releases.fetch_release(candidate_id).personal_path
        )
        reported_losses.append(reply.scores.test.personal)
        serving_id = candidate_id

    assert reported_losses == expected_losses


def create_client_with_update(home, patient_count):
    """Return a client that has trained on a root release, the ids of the root and its candidate, and the server."""
    server, cases, update = FakeReleaseServer(), CaseStore(home, b"secret", None), create_constant_adapter(2)
    cases.add_cases(create_consultations(range(patient_count)))
    client, root_id = HospitalClient(home, cases, b"secret", server.fetch_blob), server.publish_release(None)
    client.releases.checkpoint.save_update(update, root_id, task_digest="", example_count=1, recipe=Recipe())
    return client, root_id, server.publish_release(root_id, {compute_digest(encode_update(update)): 0.5}), server


def create_evaluate_task(candidate_id, serving_id):
    fields = {"recipe": Recipe(), "strategy": "ff-lora", "quorum": 3, "seconds": 1, "cases": 4}
    return EvaluateTask(release=candidate_id, serving=serving_id, **fields)


@pytest.mark.parametrize(("patient_count", "is_accepted"), [(4, False), (40, True)])
def test_personal_model_is_not_served_without_validation_cases(tmp_path, patient_count, is_accepted):
    client, root_id, candidate_id, _ = create_client_with_update(tmp_path, patient_count)

    client.evaluate(create_evaluate_task(candidate_id, root_id), run_fake_job)

    assert bool(client.releases.fetch_release(candidate_id).personal_path) == is_accepted


def test_parent_is_validated_only_if_it_is_not_the_serving_release(tmp_path):
    client, root_id, candidate_id, server = create_client_with_update(tmp_path, 40)
    other_id = server.publish_release(None, {"0" * 64: 1})

    replies = [client.evaluate(create_evaluate_task(candidate_id, name), run_fake_job) for name in (root_id, other_id)]

    assert [reply.scores.validation.parent for reply in replies] == [None, 2]


def test_damaged_cache_of_losses_is_measured_again(tmp_path):
    client, root_id, candidate_id, _ = create_client_with_update(tmp_path, 40)
    expected = client.evaluate(task := create_evaluate_task(candidate_id, root_id), run_fake_job)
    (tmp_path / "releases" / candidate_id / "marks.json").write_text("[[")

    assert client.evaluate(task, run_fake_job) == expected
