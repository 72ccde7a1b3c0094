"""A node's status, as it is reported to the server and to the hospital's administrator."""

from fedbridge import __version__
from fedbridge.client.case_store import CaseStore
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.federation.reasons import DeclineReason
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.node.settings import NodeSettings
from fedbridge.node.sync.release_sync import ReleaseSync
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.protocol.members import NodeState
from fedbridge.protocol.node_admin import NodeOverview
from fedbridge.protocol.releases import PROMPT_VERSION


class StatusReporter:
    """A read-only view of a node's components."""

    def __init__(
        self,
        settings: NodeSettings,
        connection: ServerConnection,
        approvals: ApprovalStore,
        cases: CaseStore,
        indexes: SearchIndexes,
        release_sync: ReleaseSync,
        training_lock: TrainingLock,
    ) -> None:
        self._settings = settings
        self._connection = connection
        self._approvals = approvals
        self._cases = cases
        self._indexes = indexes
        self._release_sync = release_sync
        self._training_lock = training_lock

    @property
    def is_ready(self) -> bool:
        """Whether the node has a release and an indexed knowledge base, and so can answer."""
        return bool(self._release_sync.models and self._indexes.context)

    def get_decline_reason(self) -> DeclineReason | None:
        """Return the first reason for which the node would decline a task now, or None."""
        approvals = self._approvals.current
        conditions = {
            DeclineReason.UNAPPROVED: not approvals.training,
            DeclineReason.PAUSED: approvals.paused,
            DeclineReason.RESTORED: approvals.restored,
            DeclineReason.ERASING: self._training_lock.is_preempted,
            DeclineReason.HOURS: not self._settings.in_training_hours,
            DeclineReason.STARTING: not self.is_ready,
            DeclineReason.FEW_CASES: self._cases.training_patient_count < self._settings.min_cases,
        }
        return next((reason for reason, applies in conditions.items() if applies), None)

    def build_state(self) -> NodeState:
        """Return the state for the server. It has the case count and the profile only once their use is approved."""
        models, answers_gateway = self._release_sync.models, self._approvals.answers_gateway
        return NodeState(
            version=__version__,
            specialty=self._settings.specialty,
            rank=self._settings.rank,
            training_cases=self._cases.training_count if self._approvals.current.training else 0,
            erasures=0 if self._approvals.current.restored else self._cases.erased.patient_count,
            answers=answers_gateway,
            policy=self._settings.policy,
            excuse=self.get_decline_reason(),
            link=self._connection.link_id,
            prompt_version=PROMPT_VERSION,
            ready=self.is_ready,
            indexing=self._indexes.is_indexing,
            release=models.release.id if models else None,
            personal=models.verdict if models else "none",
            profile=self._indexes.profile if answers_gateway else None,
        )

    def build_overview(self, report_count: int) -> NodeOverview:
        """Return the overview for the hospital's administrator. `report_count` counts the clinicians' reports."""
        models, reason = self._release_sync.models, self.get_decline_reason()
        return NodeOverview(
            specialty=self._settings.specialty,
            rank=self._settings.rank,
            training_hours=self._settings.training_hours,
            server=self._connection.url,
            connected=bool(self._connection.state),
            ready=self.is_ready,
            indexing=self._indexes.is_indexing,
            excuse=reason.description if reason else "",
            switches=self._approvals.current,
            release=models.release.id if models else None,
            base_model=models.release.manifest.base_model.name if models else None,
            personal=models.verdict if models else "none",
            cases=self._cases.count_cases(),
            training_cases=self._cases.training_count,
            reports=report_count,
            policy=self._settings.policy,
        )
