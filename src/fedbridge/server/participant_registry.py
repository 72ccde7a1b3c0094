"""Determine which members can take part in a run from the state that they report, and send them tasks."""

import time

from fedbridge.federation.plan import Participant, Plan
from fedbridge.federation.policy import RunTerms
from fedbridge.federation.reasons import DeclineReason, DropReason, Exclusion, ParticipantDroppedError
from fedbridge.flower.runtime import FlowerRuntime
from fedbridge.protocol.members import NodeState
from fedbridge.protocol.releases import PROMPT_VERSION
from fedbridge.protocol.rounds import RoundTask
from fedbridge.server.member_store import MemberStore
from fedbridge.server.node_connections import NodeConnections

_RECONNECT_TIMEOUT_SECONDS = 20  # How long a hospital may stay disconnected during a round before it is dropped.
_RECONNECT_POLL_SECONDS = 0.2


class ParticipantRegistry:
    def __init__(self, members: MemberStore, connections: NodeConnections) -> None:
        self._members = members
        self._connections = connections
        self.awaited_hospitals: set[str] = set()
        """The hospitals that have a task whose reply has not arrived."""

    def get_ranks(self) -> dict[str, int | None]:
        """Return each member's own rank, or None while it is offline."""
        states = self._connections.get_node_states()
        return {name: states[name].rank if name in states else None for name in self._members.get_public_keys()}

    def needs_upgrade(self, hospital: str) -> bool:
        """Return whether `hospital` uses another version of the prompts or of the protocol."""
        if state := self._get_node_state(hospital):
            return state.prompt_version != PROMPT_VERSION
        return hospital in self._connections.incompatible_hospitals

    def find_exclusion(self, hospital: str, plan: Plan | None, base_model: str) -> Exclusion | None:
        """Return why `hospital` can't train now, or None. A `plan` on `base_model` must satisfy its policy."""
        if self.needs_upgrade(hospital):
            return Exclusion(DeclineReason.UPGRADE)
        if not (state := self._get_node_state(hospital)):
            return Exclusion(DropReason.OFFLINE)
        if plan:
            rank = plan.rank or state.rank
            terms = RunTerms(base_model=base_model, strategy=plan.strategy, rank=rank, quorum=plan.quorum)
            if violation := state.policy.find_violation(terms):
                return Exclusion(DeclineReason.POLICY, violation)
        return Exclusion(state.excuse) if state.excuse else None

    def register_members(self, flower: FlowerRuntime) -> set[str]:
        """Authorise every member to connect to `flower`, and return the names of those that are connected."""
        public_keys = self._members.get_public_keys()
        connected_keys = flower.register_nodes(list(public_keys.values()))
        return {name for name, key in public_keys.items() if key in connected_keys}

    def get_participants(self, flower: FlowerRuntime, plan: Plan, base_model: str) -> dict[str, Participant]:
        """Register new members with `flower`, and return every member's state for a round of `plan` on `base_model`."""
        linked_names, states = self.register_members(flower), self._connections.get_node_states()

        def build_participant(name: str) -> Participant:
            state, exclusion = states.get(name), self.find_exclusion(name, plan, base_model)
            if exclusion or not (state and state.link and name in linked_names):
                return Participant(exclusion=exclusion or Exclusion(DropReason.NOT_LINKED))
            return Participant(state.training_cases, plan.rank or state.rank, state.policy.min_cases)

        return {name: build_participant(name) for name in self._members.get_public_keys()}

    def send_task(self, flower: FlowerRuntime, hospital: str, task: RoundTask, max_bytes: int) -> tuple[bytes, bytes]:
        """Send `task` to `hospital` through `flower`, and return the reply's message and blob of at most `max_bytes`.

        Raises:
            ParticipantDroppedError: No reply can arrive. A killed node is detected before the task's deadline.
        """
        last_seen = time.monotonic()

        def has_timed_out() -> bool:
            return time.monotonic() - last_seen > _RECONNECT_TIMEOUT_SECONDS

        while not (initial_state := self._get_node_state(hospital)) and not has_timed_out():
            time.sleep(_RECONNECT_POLL_SECONDS)
        if not (initial_state and (public_key := self._members.get_public_keys().get(hospital))):
            raise ParticipantDroppedError(DropReason.OFFLINE)

        def raise_if_disconnected() -> None:
            nonlocal last_seen
            if state := self._get_node_state(hospital):
                last_seen = time.monotonic()
                if state.link != initial_state.link:
                    raise ParticipantDroppedError(DropReason.RESTARTED)
            elif has_timed_out():
                raise ParticipantDroppedError(DropReason.DISCONNECTED)

        self.awaited_hospitals.add(hospital)
        try:
            return flower.send_task(public_key, task, max_bytes, raise_if_disconnected)
        finally:
            self.awaited_hospitals.discard(hospital)

    def _get_node_state(self, hospital: str) -> NodeState | None:
        return self._connections.get_node_states().get(hospital)
