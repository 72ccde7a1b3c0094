"""The composition root: build a node's components, and pass each the others that it uses."""

from fedbridge.client.case_store import CaseStore
from fedbridge.client.hospital_client import HospitalClient
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.client.secret import load_secret
from fedbridge.models.hub import ModelSource
from fedbridge.node.admin.erasure import PatientEraser
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.connection import membership
from fedbridge.node.connection.server_client import ServerClient
from fedbridge.node.connection.server_connection import ServerConnection
from fedbridge.node.jobs.audit import AuditJob
from fedbridge.node.jobs.comparison import ComparisonJob
from fedbridge.node.serving.answer_queue import AnswerQueue
from fedbridge.node.serving.feedback_store import FeedbackStore
from fedbridge.node.settings import NodeSettings
from fedbridge.node.status import StatusReporter
from fedbridge.node.sync.erasure_sync import ErasureSync, ReceiptExchange
from fedbridge.node.sync.knowledge_sync import KnowledgeSync
from fedbridge.node.sync.release_sync import ReleaseSync
from fedbridge.node.tasks.task_handler import TaskHandler
from fedbridge.node.tasks.task_worker import TaskWorker
from fedbridge.node.tasks.trainer_launcher import TrainerLauncher
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.privacy.access_log import AccessLog
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.privacy.ledger import Ledger
from fedbridge.web.auth.key_store import ApiKeyStore

_VLLM_CONCURRENCY = 16  # vLLM batches answers. The ONNX engine uses every core for one answer.


class Node:
    """A node's components. It joins the consortium if `settings` has an unused invitation, and starts no task."""

    def __init__(self, settings: NodeSettings, keys: ApiKeyStore) -> None:
        home, member = settings.home, membership.load_or_join(settings)
        self.settings, self.keys, self.name = settings, keys, member.name

        # The consortium.
        server = ServerClient(member.server, membership.ensure_key_file(home))
        self.ledger = Ledger(home, member.server.url)
        self.connection = ServerConnection(server, self.ledger, home / "flower")
        self.model_source = source = ModelSource(relay=server.fetch_model)

        # The hospital's data.
        secret = load_secret(home)
        self.approvals = ApprovalStore(home)
        self.access_log = AccessLog(home)
        self.deidentifier = Deidentifier(source)
        self.cases = CaseStore(home, secret, self.deidentifier)
        self.feedback = FeedbackStore(home, self.cases, self.deidentifier)
        self.client = HospitalClient(home, self.cases, secret, server.fetch_blob, source=source)
        self.indexes = SearchIndexes(
            home,
            self.name,
            self.cases,
            word_weight=settings.word_weight,
            qdrant_url=settings.qdrant_url,
            qdrant_api_key=settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None,
            source=source,
        )

        # Following the server.
        lock = TrainingLock()
        self.release_sync = ReleaseSync(settings, self.connection, self.client.releases, self.client.history, source)
        self.knowledge_sync = KnowledgeSync(self.connection, server.fetch_knowledge_changes, self.indexes)
        self.status = StatusReporter(
            settings, self.connection, self.approvals, self.cases, self.indexes, self.release_sync, lock
        )

        # Answering.
        max_concurrency = _VLLM_CONCURRENCY if settings.vllm_url else 1
        self.answers = AnswerQueue(self.release_sync, self.indexes, self.approvals, max_concurrency)

        # Training, and the erasures that interrupt it.
        launcher = TrainerLauncher(settings.device, settings.precision, self.client.scratch_directory, source)
        self.task_handler = TaskHandler(
            settings, self.connection, self.status, self.client, self.indexes, self.ledger, lock, launcher
        )
        self.task_worker = TaskWorker(self.connection, self.approvals, self.task_handler.handle_task)
        self.audit = AuditJob(self.client, self.approvals, settings.rank, lock, launcher)
        self.comparison = ComparisonJob(self.client, self.indexes, self.approvals, settings.rank, lock, launcher)
        self.eraser = PatientEraser(settings, self.client, self.indexes, self.release_sync, lock, self.feedback)
        receipts = ReceiptExchange(server, self.ledger, secret)
        self.erasure_sync = ErasureSync(self.connection, receipts, self.approvals, self.cases, self.eraser)
