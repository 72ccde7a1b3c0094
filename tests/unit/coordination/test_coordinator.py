"""The server's side of a round, against hospitals with scripted replies."""

from itertools import groupby

import numpy as np
import pytest
from support.fake_consortium import LAYER, RANKS, to_dense_layer

from fedbridge.errors import FedBridgeError
from fedbridge.federation.adapters import decode_adapter, encode_adapter, scale_adapter
from fedbridge.federation.gates import UnconditionalGate
from fedbridge.federation.plan import Plan
from fedbridge.federation.reasons import DeclineReason, DropReason, Exclusion, ParticipantDroppedError
from fedbridge.federation.round import QuorumError
from fedbridge.protocol.rounds import DeclineReply, RunStatus


def raise_offline(*_):
    raise ParticipantDroppedError(DropReason.OFFLINE)


def transform_update(transform):
    return lambda message, blob: (message, encode_adapter(transform(decode_adapter(blob))))


def test_budget_is_split_by_case_count_and_concurrency_is_limited(consortium):
    parts = consortium.run_round({"a": 400, "b": 400, "c": 200}, examples=20, at_once=2).parts

    assert consortium.budgets == {"a": 8, "b": 8, "c": 4}
    assert consortium.peak_concurrency <= 2
    assert {name: part.weight for name, part in parts.items()} == {"a": 0.4, "b": 0.4, "c": 0.2}


def test_inflated_case_count_is_capped_in_budget_and_weight(consortium):
    parts = consortium.run_round({"a": 100, "b": 100, "c": 100, "d": 10**9}, examples=80).parts

    assert consortium.budgets == {"a": 10, "b": 10, "c": 10, "d": 50}
    assert parts["d"].weight == 0.5


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        (raise_offline, "offline"),
        (lambda *_: (DeclineReply(excuse=DeclineReason.HOURS), b""), "outside its training hours"),
        (lambda message, _: (message, b"not safetensors"), "not a LoRA adapter"),
        (lambda message, blob: (message, blob * 99), "larger than rank 2 allows"),
        (lambda message, blob: (message.model_copy(update={"round": 7}), blob), "another round or release"),
        (lambda message, blob: (message.model_copy(update={"release": "0" * 64}), blob), "another round or release"),
        (transform_update(lambda update: scale_adapter(update, np.nan)), "not finite"),
        (transform_update(lambda update: scale_adapter(update, 50)), "times the round's median"),
        (transform_update(lambda update: scale_adapter(update, 5_000)), "far larger than training gives"),
        (transform_update(lambda update: {LAYER: update[LAYER]}), "shapes"),
    ],
)
def test_round_drops_a_missing_or_invalid_update_and_merges_the_others(consortium, override, reason):
    consortium.reply_overrides["d"] = override

    part = consortium.run_round().parts["d"]

    assert reason in part.reason
    assert (part.stage, part.weight, part.bytes_down, part.scores) == ("dropped", 0, 0, None)
    expected = sum(to_dense_layer(consortium.updates[name]) for name in "abc") / 3
    np.testing.assert_allclose(to_dense_layer(consortium.serving_adapter), expected, atol=1e-4)


def test_round_below_quorum_is_void_and_records_nothing(consortium):
    consortium.reply_overrides = {"c": raise_offline}
    consortium.exclusions = {"d": Exclusion(DeclineReason.PAUSED)}

    with pytest.raises(QuorumError, match="c: it is offline; d: it is paused") as raised:
        consortium.run_round()

    assert raised.value.dropped == {"c": Exclusion(DropReason.OFFLINE)}
    assert (consortium.statuses[-1].outcome, consortium.statuses[-1].detail) == ("void", str(raised.value))
    assert (consortium.releases.finished_round_count, consortium.serving_adapter) == (0, {})


def test_status_snapshots_follow_each_hospital_through_its_stages(consortium):
    parts = consortium.run_round(per_round=3).parts

    for name, part in parts.items():
        stages = [stage for stage, _ in groupby(status.parts[name].stage for status in consortium.statuses)]
        training_stages = ["waiting", "training", "trained"] if name in consortium.budgets else ["resting"]
        assert stages == [*training_stages, "evaluating", "done"]
        assert part.bytes_down > 0 and (part.bytes_up > 0) == (name in consortium.budgets)
    assert {status.outcome for status in consortium.statuses} == {"running"}


@pytest.mark.parametrize(
    ("loss_changes", "outcome"),
    [
        ((0, 0, 0, 0), "released"),
        ((-0.1, -0.1, -0.1, 0.2), "released"),
        ((-0.01, -0.01, -0.01, 0.2), "held"),
        ((0.01, 0.01, 0.01, -2), "held"),
        ((-0.2, -0.2, -0.2, 1e9), "released"),
    ],
)
def test_candidate_is_released_only_if_validation_loss_does_not_increase(consortium, loss_changes, outcome):
    consortium.loss_changes = dict(zip(RANKS, loss_changes, strict=True))

    assert consortium.run_round().outcome == outcome
    assert bool(consortium.serving_adapter) == (outcome == "released")


def test_unconditional_gate_releases_every_round_and_evaluates_only_one(consortium):
    consortium.loss_changes = dict.fromkeys(RANKS, 0.1)

    rounds = [consortium.run_round(gate=UnconditionalGate(evaluated_round=2)) for _ in range(2)]

    assert [status.outcome for status in rounds] == ["released", "released"]
    assert [bool(status.parts["a"].scores) for status in rounds] == [False, True]


@pytest.mark.parametrize(("unvalidated", "outcome"), [("d", "released"), ("cd", "held"), ("abcd", "held")])
def test_candidate_is_released_only_if_a_quorum_reports_validation_losses(consortium, unvalidated, outcome):
    consortium.loss_changes |= dict.fromkeys(unvalidated)

    status = consortium.run_round()

    assert (status.outcome, bool(consortium.serving_adapter)) == (outcome, outcome == "released")
    assert ("have validation cases, and the quorum is 3" in status.detail) == (outcome == "held")


@pytest.mark.parametrize(("loss_change", "continues_from_candidate"), [(0.2, True), (4, False), (None, False)])
def test_restarted_model_continues_only_from_a_held_candidate_that_improves_on_its_parent(
    consortium, loss_change, continues_from_candidate
):
    releases = consortium.releases
    serving_id = consortium.run_round().release
    root_id = releases.create_root_release(releases.get_manifest(serving_id).base_model)
    releases.save_run(RunStatus(plan=Plan(), after_round=1), root_id)
    consortium.parent_loss, consortium.loss_changes = 2.4, dict.fromkeys(RANKS, loss_change)

    status = consortium.run_round()

    assert (status.outcome, releases.current_id) == ("held", serving_id)
    assert releases.head_id == (status.release if continues_from_candidate else root_id)


def test_damaged_global_adapter_is_named_and_never_trained_from(consortium):
    manifest = consortium.releases.get_manifest(consortium.run_round().release)
    path = consortium.releases.get_blob_path(manifest.adapter)
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))

    with pytest.raises(FedBridgeError, match=f"{path} is damaged"):
        consortium.run_round()
