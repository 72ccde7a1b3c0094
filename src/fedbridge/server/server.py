"""Compose the server's components, and report their combined state."""

from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.federation.plan import Plan
from fedbridge.protocol.members import NodeState, ServerState
from fedbridge.protocol.rounds import ConsortiumStatus, HospitalStatus
from fedbridge.server.knowledge_proxy import KnowledgeProxy
from fedbridge.server.member_store import MemberStore
from fedbridge.server.node_connections import NodeConnections
from fedbridge.server.participant_registry import ParticipantRegistry
from fedbridge.server.run_controller import RunController
from fedbridge.server.settings import ServerSettings
from fedbridge.web.auth.key_store import ApiKeyStore


class ConsortiumServer:
    def __init__(self, settings: ServerSettings, keys: ApiKeyStore) -> None:
        self.keys = keys
        self.members = MemberStore(settings.home)
        self.releases = ReleaseStore(settings.home, settings.base_model, settings.kept_releases)
        self.knowledge = KnowledgeProxy(settings.knowledge_access)
        self.connections = NodeConnections()
        self.participants = ParticipantRegistry(self.members, self.connections)
        self.runs = RunController(settings.home, self.participants, self.releases, self.knowledge)

    def sync_node(self, hospital: str, node_state: NodeState | None) -> ServerState:
        """Record the contact and erasure count of `hospital`, and return the state to send to it.

        This is polled for as long as the hospital is connected.
        """
        self.members.record_contact(hospital)
        return ServerState(
            release=self.releases.current_id,
            kept=self.releases.list_kept_ids(),
            round=self.releases.finished_round_count,
            knowledge=self.knowledge.stamp,
            training=bool(self.runs.flower),
            awaited=hospital in self.participants.awaited_hospitals,
            **self.members.update_erasure_count(hospital, node_state.erasures if node_state else 0)._asdict(),
        )

    def get_status(self) -> ConsortiumStatus:
        """Return the status of the releases, the hospitals, the run and its rounds."""
        # This read order guarantees that a finished run is reported together with its last round.
        run, live_round, rounds = self.runs.run, self.runs.round_status, self.releases.list_rounds()
        current_id, head_id = self.releases.current_id, self.releases.head_id
        active_plan = run.plan if run and run.state == "running" else None
        return ConsortiumStatus(
            release=current_id,
            head=head_id,
            round=len(rounds),
            base_model=self.releases.get_manifest(current_id).base_model.name,
            hospitals=self._list_hospitals(active_plan, self.releases.get_manifest(head_id).base_model.name),
            run=run,
            rounds=[*rounds, live_round] if live_round and live_round.number > len(rounds) else rounds,
        )

    def _list_hospitals(self, plan: Plan | None, base_model: str) -> list[HospitalStatus]:
        hospitals, states = [], self.connections.get_node_states()
        for name, last_contact in self.members.get_last_contacts().items():
            state, exclusion = states.get(name), self.participants.find_exclusion(name, plan, base_model)
            hospitals.append(
                HospitalStatus(
                    name=name,
                    online=state is not None,
                    last_contact=None if state else last_contact,
                    needs_upgrade=self.participants.needs_upgrade(name),
                    excuse=exclusion.description if exclusion else "",
                    **state.model_dump(exclude={"profile", "excuse"}) if state else {},
                )
            )
        return hospitals
