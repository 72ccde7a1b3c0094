"""Erase patients from a node: from the database and its write-ahead log, the index, and the local adapters."""

import shutil
from collections.abc import Collection

from fedbridge.client.erasure_planner import ErasurePlanner
from fedbridge.client.hospital_client import HospitalClient
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.node.serving.feedback_store import FeedbackStore
from fedbridge.node.settings import NodeSettings
from fedbridge.node.signals import ChangeSignal
from fedbridge.node.sync.release_sync import ReleaseSync
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.privacy.erasure_blocklist import Erasures
from fedbridge.protocol.node_admin import ErasureReport, ErasureRequest
from fedbridge.runtime.backup import remove_scratch_directories
from fedbridge.runtime.files import write_atomically

_IN_PROGRESS_FILE = "erasing"


class PatientEraser:
    """Erases in two steps, so that a crash can't lose an erasure: add to the blocklist, then delete what it lists.

    `finished` signals the end of each request, whether or not it succeeded.
    """

    def __init__(
        self,
        settings: NodeSettings,
        client: HospitalClient,
        indexes: SearchIndexes,
        release_sync: ReleaseSync,
        training_lock: TrainingLock,
        feedback: FeedbackStore,
    ) -> None:
        self._home, self._vllm_directory = settings.home, settings.vllm_folder
        self._cases, self._history, self._releases = client.cases, client.history, client.releases
        self._indexes = indexes
        self._release_sync = release_sync
        self._training_lock = training_lock
        self._feedback = feedback
        self.finished = ChangeSignal()

    def erase_patients(self, request: ErasureRequest) -> ErasureReport:
        """Erase the patients in `request` and the patients of its cases, and report the affected releases.

        Raises:
            RequestError: `request` is invalid or ambiguous. Nothing has been erased.
        """
        plan = ErasurePlanner(self._cases).plan_erasure(request)
        case_counts = [self._cases.count_cases([patient]) for patient in plan.patients]
        self.apply_erasures(plan.unknown_keys, plan.patients)
        rounds = self._find_rounds(plan.patients)
        return ErasureReport(
            patients=sum(map(bool, case_counts)),
            cases=sum(case_counts),
            unknown=len(plan.unmatched),
            unmatched=plan.unmatched,
            rounds=rounds,
            releases=self._history.find_affected_releases(rounds),
        )

    def apply_erasures(self, erasures: Erasures, patients: Collection[str] = ()) -> None:
        """Block and delete the patients that `erasures` names, and those whose pseudonyms are `patients`."""
        try:
            # After this write the erasure will complete, even if the process is killed.
            self._cases.record_erasures(erasures, patients)
        finally:
            self.finish_erasure()

    def finish_erasure(self) -> None:
        """Delete every erased patient who is still stored, as after a merge, a crash or a restore."""
        try:
            self._delete_erased_patients()
        finally:
            self.finished.notify_subscribers()
            self._feedback.sync_with_cases()

    def _delete_erased_patients(self) -> None:
        marker_path = self._home / _IN_PROGRESS_FILE
        if not (marker_path.exists() or self._cases.find_erased_patients()):
            return
        write_atomically(marker_path, b"")
        with self._training_lock.preempt_training(), self._release_sync.pause_sync():
            patients = self._cases.find_erased_patients()
            if self._find_rounds(patients):
                self._delete_local_adapters()
            self._cases.delete_patients(patients)
            self._indexes.rebuild_case_index()
            remove_scratch_directories(self._home)
            marker_path.unlink(missing_ok=True)

    def _find_rounds(self, patients: Collection[str]) -> list[int]:
        """The history has the pseudonym that a patient had at the time, which a merge may have replaced."""
        return self._history.find_rounds(self._cases.patients.list_pseudonyms(patients))

    def _delete_local_adapters(self) -> None:
        self._releases.delete_local_adapters()
        self._release_sync.discard_models()  # The global model is reloaded as soon as the sync resumes.
        if self._vllm_directory:
            shutil.rmtree(self._vllm_directory / "adapters", ignore_errors=True)
