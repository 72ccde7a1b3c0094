"""Local training: sample a round's cases, build examples from them, and train from the strategy's starting point."""

import hmac
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedbridge.answering.context import RetrievalContext
from fedbridge.client.cached_release import CachedRelease
from fedbridge.client.case_store import CaseStore
from fedbridge.client.job_runner import JobRunner
from fedbridge.client.retriever_examples import build_retriever_examples
from fedbridge.client.training_examples import build_examples
from fedbridge.federation import adapters
from fedbridge.federation.adapters import Adapter
from fedbridge.federation.strategies.base import Strategy
from fedbridge.models.hub import ModelRef, ModelSource
from fedbridge.protocol.rounds import TrainTask
from fedbridge.records import Case
from fedbridge.training.job import Example, TrainSpec


@dataclass(frozen=True)
class RoundData:
    """One round's sample of a hospital's training split."""

    seed: int
    cases: list[Case]
    examples: list[Example]
    patients: set[str]
    """The pseudonyms of the sampled patients, and of every patient whose case a prompt may include."""


class RoundTrainer:
    """Turns a training task into a trainer job, whose files are under `scratch_directory` until it ends."""

    def __init__(
        self,
        cases: CaseStore,
        secret: bytes,
        scratch_directory: Path,
        find_strategy: Callable[[str], Strategy],
        source: ModelSource,
    ) -> None:
        self._cases = cases
        self._secret = secret
        self._scratch_directory = scratch_directory
        self._find_strategy = find_strategy
        self._source = source

    def sample_data(self, task: TrainTask, context: RetrievalContext | None) -> RoundData:
        """Sample `task.examples` cases and build their examples, with a seed from the secret and `task.round`."""
        seed = int.from_bytes(hmac.digest(self._secret, b"round %d" % task.round, "sha256")[:7])
        cases = self._cases.sample_training_cases(task.examples, seed)
        patients = {case.patient_id for case in cases}

        def track_training_patient(patient: str) -> bool:
            if is_allowed := self._cases.is_training_patient(patient):
                patients.add(patient)
            return is_allowed

        pairs = build_examples(cases, context, track_training_patient, seed)
        return RoundData(seed, cases, [Example(prompt=prompt, answer=answer) for prompt, answer in pairs], patients)

    def train_adapter(
        self,
        task: TrainTask,
        release: CachedRelease,
        local_adapter: Adapter,
        data: RoundData,
        context: RetrievalContext | None,
        run_job: JobRunner,
    ) -> Adapter:
        """Train on `data`, and return the trained adapter.

        The task's strategy derives the starting point from `release`'s global adapter and from `local_adapter`.
        The retriever's layers are trained too if there is a `context` and `task` names an encoder.
        """
        base_model = release.manifest.base_model
        shapes = self._source.get_layer_shapes(base_model, task.recipe.targets)
        if task.encoder:
            shapes |= adapters.get_query_layer_shapes(task.encoder.dimensions)
        global_adapter = adapters.read_adapter(release.global_path) | adapters.read_adapter(release.retriever_path)
        initial_adapter = adapters.initialize_adapter(shapes, task.rank, np.random.default_rng(0))
        start = self._find_strategy(task.strategy).begin(global_adapter, local_adapter, initial_adapter)

        with tempfile.TemporaryDirectory(dir=self._scratch_directory) as directory:

            def write_adapter(name: str, adapter: Adapter) -> Path:
                targeted = {layer: factors for layer, factors in adapter.items() if layer in shapes}
                (path := Path(directory, name)).write_bytes(adapters.encode_adapter(targeted))
                return path

            spec = TrainSpec(
                examples=data.examples,
                rank=task.rank,
                seed=data.seed,
                resume=write_adapter("resume", start.trained),
                frozen=write_adapter("frozen", start.frozen),
                through=write_adapter("through", start.through),
                trains_a=start.trains_a,
                output_path=Path(directory, "trained"),
            )
            if context and task.encoder:
                spec.retriever_examples, vectors = build_retriever_examples(data.cases, context)
                spec.vectors = Path(directory, "vectors.npy")
                np.save(spec.vectors, vectors)
            run_job(base_model, task.recipe, spec, {})
            return adapters.read_adapter(spec.output_path)

    def train_alone(
        self,
        task: TrainTask,
        base_model: ModelRef,
        context: RetrievalContext | None,
        run_job: JobRunner,
        adapter_path: Path,
    ) -> None:
        """Train the adapter at `adapter_path`, or a new one, on `task`'s examples with no global adapter."""
        data, resume = self.sample_data(task, context), adapter_path if adapter_path.exists() else None
        spec = TrainSpec(
            examples=data.examples, rank=task.rank, seed=data.seed, resume=resume, output_path=adapter_path
        )
        run_job(base_model, task.recipe, spec, {})
