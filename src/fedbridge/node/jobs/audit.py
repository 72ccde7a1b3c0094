"""The privacy audit: train on the hospital's cases with canaries, and measure their exposure.

The trained adapter is deleted afterwards, and is never sent.
"""

import secrets
import tempfile
from functools import partial
from pathlib import Path

from fedbridge.client.hospital_client import HospitalClient
from fedbridge.errors import ConflictError
from fedbridge.federation.recipe import Recipe
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.jobs.background_job import BackgroundJob
from fedbridge.node.tasks.trainer_launcher import TrainerLauncher
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.privacy.canaries import Canary, compute_exposures, generate_canaries
from fedbridge.protocol.node_admin import AuditStatus
from fedbridge.training.job import EvalSpec, Example, TrainSpec


class AuditJob(BackgroundJob[AuditStatus]):
    """Trains an adapter of rank `rank` on top of the serving release, with the last round's recipe."""

    def __init__(
        self,
        client: HospitalClient,
        approvals: ApprovalStore,
        rank: int,
        training_lock: TrainingLock,
        launcher: TrainerLauncher,
    ) -> None:
        super().__init__("audit", AuditStatus, training_lock)
        self._client = client
        self._approvals = approvals
        self._rank = rank
        self._launcher = launcher

    def start_audit(self, case_count: int, epochs: int) -> AuditStatus:
        """Start an audit on up to `case_count` cases for `epochs` epochs, unless one is running.

        Raises:
            ConflictError: The cases are withheld, or the node has no release.
        """
        self._approvals.raise_if_cases_withheld()
        if not self._client.releases.get_current():
            raise ConflictError("this node has no model yet; try again once 'fedbridge node doctor' passes")
        return self.start_thread(partial(self._run_audit, case_count, epochs))

    def _run_audit(self, case_count: int, epochs: int) -> AuditStatus:
        self._approvals.raise_if_cases_withheld()  # They may have been withheld while this waited for the trainer.
        release, seed = self._client.releases.get_current(), secrets.randbits(56)
        assert release
        recipe = (self._client.releases.checkpoint.get_recipe() or Recipe()).model_copy(update={"epochs": epochs})
        canaries, cases = generate_canaries(seed), self._client.cases.sample_training_cases(case_count, seed)
        examples = [Example(prompt=case.question, answer=case.answer) for case in cases]
        for canary in canaries:
            examples += [Example(prompt=canary.question, answer=canary.answers[0])] * canary.repeats

        run_job = self._launcher.create_runner(self.raise_if_cancelled)
        with tempfile.TemporaryDirectory(dir=self._client.scratch_directory) as directory:
            output_path, global_path = Path(directory, "trained"), release.global_path
            spec = TrainSpec(examples=examples, rank=self._rank, seed=seed, frozen=global_path, output_path=output_path)
            adapter_paths = [output_path, global_path] if global_path else [output_path]
            eval_specs = {canary.question: _build_eval_spec(canary, adapter_paths) for canary in canaries}
            losses = run_job(release.manifest.base_model, recipe, spec, eval_specs).losses

        exposures = compute_exposures(canaries, {question: result.nats for question, result in losses.items()})
        detail = f"{len(cases)} cases, {epochs} epochs, rank {self._rank}, learning rate {recipe.learning_rate:g}"
        return AuditStatus(state="done", detail=detail, exposures=exposures)


def _build_eval_spec(canary: Canary, adapter_paths: list[Path]) -> EvalSpec:
    examples = [Example(prompt=canary.question, answer=answer) for answer in canary.answers]
    return EvalSpec(examples=examples, adapters=adapter_paths)
