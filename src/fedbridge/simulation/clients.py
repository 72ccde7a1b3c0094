"""Simulated hospitals: the node's `HospitalClient`, with no network and no trainer process."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from fedbridge.client.case_store import CaseStore
from fedbridge.client.hospital_client import HospitalClient
from fedbridge.client.job_runner import JobRunner
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.client.secret import load_secret
from fedbridge.defaults import Device, Precision
from fedbridge.federation.recipe import Recipe
from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.models.hub import DEFAULT_SOURCE, ModelRef
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.privacy.ledger import encode_update
from fedbridge.protocol.rounds import EvaluateTask, RoundTask, TrainTask
from fedbridge.records import Case
from fedbridge.runtime.files import write_atomically
from fedbridge.simulation.partition import Hospital
from fedbridge.training.job import EvalSpec, TrainerJob, TrainerResult, TrainSpec
from fedbridge.training.trainer import OPENMP_ENVIRONMENT

POOLED = "pooled"
"""The name of the extra hospital that holds every training case, under a strategy that pools them."""

_LOSS_BY_ROUND = TypeAdapter(dict[int, float])


class HospitalData:
    """The state of a hospital that does not depend on the strategy: its secret, cases and search indexes.

    Args:
        home: The directory of its stores, whose name is the hospital's.
        secret: Keys its pseudonyms and seeds.
        deidentifier: De-identifies the cases that are added, or None to store them as they are.
        knowledge: The shared knowledge base, if there is one.
        word_weight: The weight of BM25 in hybrid search.
    """

    def __init__(
        self,
        home: Path,
        secret: bytes,
        deidentifier: Deidentifier | None,
        knowledge: KnowledgeBase | None,
        word_weight: float,
    ) -> None:
        self.secret = secret
        self.cases = CaseStore(home, secret, deidentifier)
        self._home = home
        self._knowledge = knowledge
        self._word_weight = word_weight

    @cached_property
    def indexes(self) -> SearchIndexes | None:
        """The complete search indexes, built on first use, or None without a knowledge base."""
        if not self._knowledge:
            return None
        indexes = SearchIndexes(self._home, self._home.name, self.cases, word_weight=self._word_weight)
        indexes.sync_mirror(self._knowledge.list_changes, self._knowledge.version.stamp)
        indexes.update_indexes()
        while indexes.is_indexing:
            indexes.update_indexes()
        return indexes

    def select_training_cases(self, cases: Sequence[Case]) -> list[Case]:
        """Return those of `cases` that are in the training split, with the hospital's name as a prefix of each id."""
        return [
            case.model_copy(update={"id": f"{self._home.name}/{case.id}"})
            for case in cases
            if self.cases.is_training_patient(self.cases.derive_pseudonym(case))
        ]


class Cohort:
    """Hospitals that any number of runs can share, so that their cases are de-identified and indexed only once.

    Args:
        directory: Each hospital's stores are in `directory/hospitals/NAME`.
        hospitals: The hospitals, with their cases.
        knowledge: The shared knowledge base, if there is one.
        word_weight: The weight of BM25 in hybrid search.
        deidentified: Whether to de-identify the cases.
        seed: Determines each hospital's secret.
    """

    def __init__(
        self,
        directory: Path,
        hospitals: Sequence[Hospital],
        knowledge: KnowledgeBase | None,
        word_weight: float,
        deidentified: bool,
        seed: int,
    ) -> None:
        self.hospitals = hospitals
        self.knowledge = knowledge
        self._directory = directory
        self._word_weight = word_weight
        self._seed = seed
        self._deidentifier = Deidentifier() if deidentified else None
        self.hospital_data = {hospital.name: self._store_cases(hospital.name, hospital.cases) for hospital in hospitals}

    @cached_property
    def pooled_data(self) -> HospitalData:
        """One store with the training cases of every hospital, built on first use."""
        cases = [
            case
            for hospital in self.hospitals
            for case in self.hospital_data[hospital.name].select_training_cases(hospital.cases)
        ]
        return self._store_cases(POOLED, cases)

    def _store_cases(self, name: str, cases: Sequence[Case]) -> HospitalData:
        home = self._directory / "hospitals" / name
        secret = load_secret(home, lambda: hashlib.sha256(f"{self._seed}:{name}".encode()).digest())
        data = HospitalData(home, secret, self._deidentifier, self.knowledge, self._word_weight)
        data.cases.add_cases(cases, hold_out=name != POOLED)
        return data


class SimulatedClient:
    """One hospital in one run. It passes tasks to a `HospitalClient`, and records each round's training loss.

    Args:
        client: Runs the tasks.
        data: The hospital's cases and search indexes.
        home: The directory in which the training losses are recorded.
    """

    def __init__(self, client: HospitalClient, data: HospitalData, home: Path) -> None:
        self.client = client
        self.cases = client.cases
        self.release_cache = client.releases
        self._data = data
        self._losses_path = home / "training.json"

    @property
    def indexes(self) -> SearchIndexes | None:
        """The hospital's search indexes, or None without a knowledge base."""
        return self._data.indexes

    @property
    def training_losses(self) -> dict[int, float]:
        """The training loss of each round in which the hospital trained, by round number."""
        return _LOSS_BY_ROUND.validate_json(self._losses_path.read_bytes()) if self._losses_path.exists() else {}

    def handle_task(self, task: RoundTask, run_job: JobRunner, grounded: bool) -> tuple[bytes, bytes]:
        """Run `task` with `run_job`, and return the reply and the update, encoded as a node sends them.

        Unless `grounded` is true, training uses no retrieval, and every example is a plain consultation.
        """
        if isinstance(task, EvaluateTask):
            return self.client.evaluate(task, run_job).encode(), b""
        assert isinstance(task, TrainTask)

        def run_and_record_loss(
            base_model: ModelRef, recipe: Recipe, train_spec: TrainSpec | None, eval_specs: dict[str, EvalSpec]
        ) -> TrainerResult:
            result = run_job(base_model, recipe, train_spec, eval_specs)
            assert result.training
            losses = self.training_losses | {task.round: result.training.loss}
            write_atomically(self._losses_path, _LOSS_BY_ROUND.dump_json(losses))
            return result

        context = self.indexes.context if grounded and self.indexes else None
        reply, update = self.client.train(task, context, run_and_record_loss)
        return reply.encode(), encode_update(update)


def create_in_process_trainer(device: Device, precision: Precision) -> JobRunner:
    """Return a job runner that trains in this process, on `device` and in `precision`.

    It caches the base model, in its training and its evaluation precision, until it is garbage-collected.
    """
    os.environ.update(OPENMP_ENVIRONMENT | dict(os.environ))  # torch reads these variables when it is first imported.
    from fedbridge.training import loading, worker

    load_decoder = lru_cache(maxsize=2)(loading.load_decoder)
    fetch_language_model = lru_cache(maxsize=1)(DEFAULT_SOURCE.fetch_language_model)

    def run_job(
        base_model: ModelRef, recipe: Recipe, train_spec: TrainSpec | None, eval_specs: dict[str, EvalSpec]
    ) -> TrainerResult:
        job = TrainerJob(
            model=fetch_language_model(base_model),
            recipe=recipe,
            device=device,
            precision=precision,
            train_spec=train_spec,
            eval_specs=eval_specs,
        )
        return worker.execute_job(job, loader=load_decoder)

    return run_job
