from datetime import UTC, datetime

import pytest
from support.hospital_data import FakeReleaseServer, create_consultations

from fedbridge.client.release_cache import ReleaseCache
from fedbridge.federation.reasons import DeclineReason
from fedbridge.federation.recipe import Recipe
from fedbridge.node.connection.membership import MEMBERSHIP_FILE, Membership
from fedbridge.node.node import Node
from fedbridge.node.settings import NodeSettings
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.rounds import REPLY_ADAPTER, DeclineReply, TrainTask
from fedbridge.web.auth.key_store import ApiKeyStore

ALLOWED_TASK = {"strategy": "ff-lora", "quorum": 3, "seconds": 9, "round": 1, "rank": 4, "examples": 16}
CURRENT_HOUR = datetime.now(UTC).hour
LATER_HOURS = f"{(CURRENT_HOUR + 2) % 24}:00-{(CURRENT_HOUR + 3) % 24}:00 UTC"


@pytest.mark.parametrize(
    ("settings", "task_overrides", "expected_reason"),
    [
        ({"allowed_models": ["another"]}, {}, DeclineReason.POLICY),
        ({}, {"strategy": "flora"}, DeclineReason.POLICY),
        ({}, {"rank": 128}, DeclineReason.POLICY),
        ({}, {"quorum": 1}, DeclineReason.POLICY),
        ({}, {"examples": 1}, DeclineReason.POLICY),
        ({"min_cases": 20}, {"examples": 20}, DeclineReason.FEW_CASES),
        ({"training_hours": LATER_HOURS}, {}, DeclineReason.HOURS),
    ],
)
def test_task_that_violates_the_policy_is_declined(tmp_path, settings, task_overrides, expected_reason):
    server, membership = FakeReleaseServer(), Membership(name="north", server=ServiceAccess(url="https://127.0.0.1:1"))
    (tmp_path / MEMBERSHIP_FILE).write_text(membership.model_dump_json())
    node = Node(NodeSettings(home=tmp_path, **settings), ApiKeyStore(tmp_path))
    node.approvals.update_approvals(training=True)
    node.cases._deidentifier = None
    node.cases.add_cases(create_consultations(range(20)))  # 26 training cases, of 13 patients.
    node.client.releases = ReleaseCache(tmp_path, server.fetch_blob)
    node.release_sync.models, node.indexes.context = "loaded", "indexed"
    task = TrainTask(
        release=server.publish_release(None), recipe=Recipe(), encoder=None, **ALLOWED_TASK | task_overrides
    )

    (reply,) = node.task_handler.handle_task(task.encode())

    assert REPLY_ADAPTER.validate_json(reply) == DeclineReply(excuse=expected_reason)
