import time

import pytest
from support.fake_hospital import FakeHospital, create_initial_update
from support.services import HOSPITALS, connect_as, find_service_process, start_run, wait_for_status

from fedbridge.federation import adapters
from fedbridge.federation.metrics import CandidateScores
from fedbridge.protocol.members import InvitationRequest, InvitationResponse
from fedbridge.protocol.rounds import EvaluateReply, TrainReply, TrainTask


def test_one_server_takes_a_hundred_hospitals_through_a_round(demo, size, tiny_llama, tmp_path):
    if not size.hospitals:
        pytest.skip("only `make soak` runs this")

    def build_reply(task):
        if not isinstance(task, TrainTask):
            return (EvaluateReply(release=task.release, scores=CandidateScores(validation=None, test=None)).encode(),)
        trained = TrainReply(release=task.release, round=task.round, examples=task.examples)
        return trained.encode(), adapters.encode_adapter(create_initial_update(tiny_llama, task, task.rank))

    operator, members = connect_as(demo.server, "operator"), []
    names = [f"fake-{n}" for n in range(size.hospitals - len(HOSPITALS))]
    for name in names:
        members.append(
            FakeHospital(
                tmp_path / name,
                operator.post("/v1/invitations", InvitationRequest(name=name), InvitationResponse).invitation,
                build_reply,
            )
        )
        members[-1].thread.start()
    try:
        before, started = (
            wait_for_status(demo, lambda status: sum(h.online for h in status.hospitals) == size.hospitals),
            time.monotonic(),
        )
        start_run(demo, 1, quorum=size.hospitals, at_once=size.hospitals)
        after = wait_for_status(demo, lambda status: time.sleep(5) or status.run.state != "running", 1_800)
        megabytes = find_service_process(demo, "server").memory_info().rss >> 20
        print(f"{time.monotonic() - started:.0f} s; the server has {megabytes} MB")
    finally:
        for member in members:
            member.stop_event.set()
        for name in names:
            operator.send("DELETE", "/v1/hospitals", name=name)

    assert after.round == before.round + 1, after.run.detail
    assert [part.stage for part in after.rounds[-1].parts.values()] == ["done"] * size.hospitals
