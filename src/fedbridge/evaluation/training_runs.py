"""Simulated training runs, with their cohorts and knowledge bases. Each is built once, and resumes from disk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

from fedbridge.answering.context import RetrievalContext
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.defaults import DEFAULT_ENCODER
from fedbridge.evaluation.config import EvaluationOptions
from fedbridge.evaluation.datasets.catalog import RecordSet
from fedbridge.evaluation.models.model_cache import ModelCache
from fedbridge.evaluation.models.rag import LazyRetrievalContext
from fedbridge.evaluation.result_cache import ProgressCallback, compute_cache_key
from fedbridge.federation.plan import Plan
from fedbridge.federation.presets import Preset
from fedbridge.federation.strategies.registry import load_strategy
from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.models.hub import RERANKER
from fedbridge.records import Document
from fedbridge.simulation.clients import Cohort, create_in_process_trainer
from fedbridge.simulation.partition import Hospital
from fedbridge.simulation.simulate import Simulation, run_federation

_EMBEDDING_BATCH_SIZE = 250

# An index can be open only once per process, and a notebook's last traceback may keep an earlier call's cohort alive.
_open_cohorts: WeakValueDictionary[Path, Cohort] = WeakValueDictionary()


@dataclass(frozen=True)
class CohortSpec:
    """The hospitals of an experiment and their shared documents, under one paper's preset."""

    preset: Preset
    hospitals: Sequence[Hospital]
    knowledge: RecordSet[Document] | None = None
    is_private: bool = False
    """Whether the cases must be de-identified."""

    @cached_property
    def cache_key(self) -> str:
        hospitals = [(hospital.name, hospital.rank, hospital.cases) for hospital in self.hospitals]
        search_settings = self.knowledge and (self.knowledge.digest, self.preset.encoder, self.preset.word_weight)
        return compute_cache_key(hospitals, search_settings, self.is_private)


class TrainingRuns:
    def __init__(
        self, options: EvaluationOptions, work_directory: Path, models: ModelCache, on_progress: ProgressCallback
    ) -> None:
        self._options = options
        self._work_directory = work_directory
        self._models = models
        self._on_progress = on_progress
        self._simulations: dict[Path, Simulation] = {}
        self._cohorts: dict[Path, Cohort] = {}
        self._knowledge_bases: dict[Path, KnowledgeBase] = {}

    def train_model(
        self, label: str, spec: CohortSpec, model: str | None, plan: Plan, *, grounded: bool = False
    ) -> Simulation:
        """Run the rounds of `plan` that aren't already on disk, with no release gate.

        Args:
            label: The run's name in progress reports.
            spec: The hospitals that train.
            model: The base model's hub name or directory, or None for the default.
            plan: The strategy, rounds and recipe.
            grounded: Also train the mining, citing and retrieval tasks, and not only consultations.
        """
        checkpoint, options = self._models.get_checkpoint(model), self._options
        precision = spec.preset.precision if options.precision == "auto" else options.precision
        home = self._get_directory("runs", spec.cache_key, checkpoint.version, plan, grounded, precision, options.seed)
        if home not in self._simulations:
            releases, description = ReleaseStore(home / "server", checkpoint.model.name), f"{label}: training"
            if releases.finished_round_count < plan.rounds:
                self._models.runners.unload_model()
                self._on_progress(description, releases.finished_round_count, plan.rounds)
            self._simulations[home] = run_federation(
                self.get_cohort(spec),
                home,
                releases,
                load_strategy(plan.strategy),
                plan,
                create_in_process_trainer(options.device, precision),
                gated=False,
                grounded=grounded,
                on_round=lambda status: self._on_progress(description, status.number, plan.rounds),
            )
        return self._simulations[home]

    def get_cohort(self, spec: CohortSpec) -> Cohort:
        """Return the case stores and indexes of the hospitals in `spec`, creating them on first use."""
        directory = self._get_directory("cohorts", spec.cache_key, self._options.seed)
        if directory not in self._cohorts:
            open_cohort = _open_cohorts.get(directory) if directory.exists() else None
            self._cohorts[directory] = _open_cohorts[directory] = open_cohort or self._create_cohort(spec, directory)
        return self._cohorts[directory]

    def get_retrieval_context(self, spec: CohortSpec, *, pooled: bool = False) -> LazyRetrievalContext:
        """Return the corpora of the largest hospital in `spec`, or if `pooled`, with all hospitals' training cases."""
        largest_name = max(spec.hospitals, key=lambda hospital: len(hospital.cases)).name

        def load_context() -> RetrievalContext:
            cohort = self.get_cohort(spec)
            indexes = (cohort.pooled_data if pooled else cohort.hospital_data[largest_name]).indexes
            assert indexes and indexes.context
            return replace(indexes.context, reranker=self._models.get_cross_encoder(RERANKER))

        return LazyRetrievalContext(compute_cache_key(spec.cache_key, pooled, self._options.seed), load_context)

    def _create_cohort(self, spec: CohortSpec, directory: Path) -> Cohort:
        knowledge = self._get_knowledge_base(spec.knowledge, spec.preset.encoder) if spec.knowledge else None
        self._on_progress("Storing each hospital's cases", 0, 1)
        return Cohort(
            directory, spec.hospitals, knowledge, spec.preset.word_weight, spec.is_private, self._options.seed
        )

    def _get_knowledge_base(self, documents: RecordSet[Document], encoder: str | None) -> KnowledgeBase:
        encoder, records = encoder or DEFAULT_ENCODER, documents.records
        directory = self._get_directory("knowledge", documents.digest, encoder)
        if directory not in self._knowledge_bases:
            knowledge_base = KnowledgeBase(directory, encoder)
            # The version counts the documents added so far, so an interrupted run resumes there.
            for start in range(knowledge_base.version.version, len(records), _EMBEDDING_BATCH_SIZE):
                self._on_progress("Embedding the knowledge base", start, len(records))
                knowledge_base.add_documents(records[start : start + _EMBEDDING_BATCH_SIZE])
            self._knowledge_bases[directory] = knowledge_base
        return self._knowledge_bases[directory]

    def _get_directory(self, kind: str, *inputs: object) -> Path:
        """Return a directory that is the same on every run with the same `inputs`."""
        return self._work_directory / kind / compute_cache_key(inputs)[:16]
