"""`simulate`: the server's coordinator and the nodes' clients in one process, for comparing methods."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Literal

from fedbridge.client.candidate_evaluator import plan_gated_evaluation, plan_ungated_evaluation, read_example_losses
from fedbridge.client.hospital_client import HospitalClient
from fedbridge.client.job_runner import JobRunner
from fedbridge.coordination.coordinator import Coordinator
from fedbridge.coordination.model_card import write_export
from fedbridge.coordination.plan_validation import validate_plan
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.defaults import DEFAULT_BASE_MODEL, DEFAULT_ENCODER, Device, Precision
from fedbridge.errors import InputError, ServiceError
from fedbridge.federation.adapters import Adapter
from fedbridge.federation.gates import VALIDATION_LOSS_GATE, UnconditionalGate
from fedbridge.federation.plan import Participant, Plan
from fedbridge.federation.presets import DEFAULT_PRESET, Preset, get_preset
from fedbridge.federation.status import RoundStatus
from fedbridge.federation.strategies.base import Strategy
from fedbridge.federation.strategies.registry import load_strategy
from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.protocol.releases import QueryEncoder
from fedbridge.protocol.rounds import RoundTask, RunStatus
from fedbridge.records import Case, Document
from fedbridge.runtime.files import lock_home
from fedbridge.simulation import resume
from fedbridge.simulation.clients import POOLED, Cohort, SimulatedClient, create_in_process_trainer
from fedbridge.simulation.inputs import SimulationInputs, read_cases, read_documents
from fedbridge.simulation.partition import Hospital, partition_by_size, partition_by_specialty


@dataclass(frozen=True)
class Simulation:
    """The result of a simulation.

    Attributes:
        home: The directory that holds its files.
        releases: The releases and the record of each round.
        sites: Each hospital's client, by name.
    """

    home: Path
    releases: ReleaseStore
    sites: Mapping[str, SimulatedClient]

    @property
    def rounds(self) -> list[RoundStatus]:
        """The finished rounds, in order."""
        return self.releases.list_rounds()

    @property
    def release(self) -> str:
        """The id of the current release."""
        return self.releases.current_id

    @property
    def adapter(self) -> Adapter:
        """The global adapter, including the retriever's layers."""
        return self.releases.load_adapter(self.releases.get_manifest(self.release))

    @property
    def training_losses(self) -> list[float]:
        """Each round's training loss: the mean over its hospitals, weighted by their example counts."""
        losses = {name: site.training_losses for name, site in self.sites.items()}

        def compute_mean_loss(status: RoundStatus) -> float:
            example_counts = {name: part.examples for name, part in status.parts.items() if part.weight}
            return fmean([losses[name][status.number] for name in example_counts], list(example_counts.values()))

        return [compute_mean_loss(status) for status in self.rounds]

    def test_losses(self, hospital: str, model: Literal["base", "global", "personal"]) -> list[float]:
        """Return the loss per token of `model` on each test case of `hospital`.

        For a hospital without a personal model, "personal" gives the global model's losses.
        """
        losses_by_model = read_example_losses(self.sites[hospital].release_cache.fetch_release(self.release))
        losses = losses_by_model.get(("test", model)) or losses_by_model.get(("test", "global"))
        return [nats / tokens for nats, tokens in zip(losses.nats, losses.tokens, strict=True)] if losses else []

    def export(self, out: Path | str) -> None:
        """Write the global adapter to the directory `out`, in PEFT's format, with its model card."""
        write_export(self.releases.get_lineage(self.release), self.releases.read_blob, Path(out))


def simulate(
    cases: Path | str | Sequence[Case] | Sequence[Hospital] | None = None,
    plan: Plan | None = None,
    *,
    strategy: Strategy | str | None = None,
    preset: str | None = None,
    hospitals: int | None = None,
    model: Path | str | None = None,
    knowledge: Path | str | Sequence[Document] = (),
    encoder: Path | str | None = None,
    gated: bool = True,
    deidentified: bool = True,
    seed: int = 0,
    device: Device = "auto",
    precision: Precision | None = None,
    home: Path | str | None = None,
    on_round: Callable[[RoundStatus], None] = lambda _: None,
) -> Simulation:
    """Run federated training in this process, until `plan.rounds` rounds are finished.

    Args:
        cases: A path or `Case`s to partition, or `Hospital`s to use as they are. The default is the demo's sample.
        plan: The plan, with its `Recipe`. Fields that it does not set come from the preset.
        strategy: A `Strategy` or the name of one. The default is the plan's.
        preset: "paper-1" or "paper-2", which supplies the defaults of the plan, the partition and the models.
        hospitals: The number of hospitals among which `cases` are partitioned.
        model: The base model's hub name or directory.
        knowledge: A path or `Document`s. Without any, every example is a consultation, and no retriever is trained.
        encoder: The sentence encoder's hub name or directory.
        gated: If false, every round is released, every personal model is accepted, and only the last round is
            evaluated.
        deidentified: If false, the cases are used as they are, which suits public data.
        seed: Seeds the splits, the sampling of examples and each hospital's LoRA initialization.
        device: The device to train on.
        precision: The precision of the frozen base model.
        home: The directory for all state; a later call that changes only `plan.rounds` resumes from it. The
            default is a temporary directory, which is deleted with the result.
        on_round: Called with each finished round.

    Raises:
        InputError: An input is invalid, the plan is infeasible, or `home` holds a simulation of other arguments.
    """
    defaults = get_preset(preset) if preset else DEFAULT_PRESET
    plan = (plan or Plan()).fill_defaults(defaults.plan)
    strategy = strategy if isinstance(strategy, Strategy) else load_strategy(strategy or plan.strategy)
    inputs = SimulationInputs(
        resolve_hospitals(cases, hospitals, defaults),
        read_documents(Path(knowledge)) if isinstance(knowledge, Path | str) else list(knowledge),
    )
    base_model = str(model or defaults.model or DEFAULT_BASE_MODEL)
    encoder = str(encoder or defaults.encoder or DEFAULT_ENCODER)

    directory = Path(home).resolve() if home else Path(tempfile.mkdtemp(prefix="fedbridge-"))
    with lock_home(directory, "simulation"), ExitStack() as cleanup:
        if not home:
            cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
        resume.check_fingerprint(directory, inputs.compute_fingerprint(base_model, encoder, strategy.name, str(seed)))
        releases = ReleaseStore(directory / "server", base_model)
        resolved_plan = _resolve_plan(plan, strategy, inputs.hospitals, releases, None)  # Fail before the slow steps.
        resume.check_plan(directory, resolved_plan, releases.get_last_plan())
        resume.check_settings(directory, inputs.hospitals, deidentified, gated, defaults.word_weight)
        knowledge_base = KnowledgeBase(directory / "knowledge", encoder) if inputs.documents else None
        if knowledge_base:
            knowledge_base.add_documents(inputs.documents)
        cohort = Cohort(directory, inputs.hospitals, knowledge_base, defaults.word_weight, deidentified, seed)
        trainer = create_in_process_trainer(device, precision or defaults.precision)
        result = run_federation(cohort, directory, releases, strategy, plan, trainer, gated=gated, on_round=on_round)
        weakref.finalize(result, cleanup.pop_all().close)
    return result


def run_federation(
    cohort: Cohort,
    home: Path,
    releases: ReleaseStore,
    strategy: Strategy,
    plan: Plan,
    trainer: JobRunner,
    *,
    gated: bool,
    grounded: bool = True,
    on_round: Callable[[RoundStatus], None],
) -> Simulation:
    """Run rounds on `cohort` until `releases` has `plan.rounds` finished ones.

    Args:
        cohort: The hospitals and their data.
        home: The directory for this run's adapters and updates.
        releases: The release store, which may already hold rounds.
        strategy: The aggregation strategy, which overrides `plan.strategy`.
        plan: The plan.
        trainer: Runs every hospital's jobs, one at a time.
        gated: As in `simulate`.
        grounded: If false, training does not use the cohort's knowledge base.
        on_round: Called with each finished round.

    Raises:
        InputError: The plan is infeasible.
    """
    encoder = QueryEncoder.from_model(cohort.knowledge.version.encoder) if grounded and cohort.knowledge else None
    run = RunStatus(plan=_resolve_plan(plan, strategy, cohort.hospitals, releases, encoder), after_round=0)
    participants = _list_participants(cohort, strategy, run.plan)
    clients = {name: _create_client(cohort, name, home, releases, strategy, gated) for name in participants}

    def send_task(hospital: str, task: RoundTask, _max_bytes: int) -> tuple[bytes, bytes]:
        return clients[hospital].handle_task(task, trainer, grounded)

    gate = VALIDATION_LOSS_GATE if gated else UnconditionalGate(evaluated_round=run.until_round)
    coordinator = Coordinator(releases, run, strategy, send_task, home / "server" / "updates", gate=gate)
    while releases.finished_round_count < run.until_round:
        status = coordinator.run_next_round(participants, encoder)
        for client in clients.values():
            client.release_cache.prune_releases([releases.current_id])
        on_round(status)
    return Simulation(home, releases, clients)


def resolve_hospitals(
    cases: Path | str | Sequence[Case] | Sequence[Hospital] | None, hospital_count: int | None, preset: Preset
) -> list[Hospital]:
    """Return the hospitals for the `cases` argument of `simulate`.

    `Hospital`s are returned as they are. Otherwise the cases are partitioned, with the sizes and ranks of `preset`,
    among `hospital_count` hospitals: by default, one for each of the preset's ranks.
    """
    if cases is None or isinstance(cases, Path | str):
        cases = read_cases(Path(cases) if cases else None)
    if hospitals := [hospital for hospital in cases if isinstance(hospital, Hospital)]:
        return hospitals
    records = [case for case in cases if isinstance(case, Case)]
    hospital_count = hospital_count or len(preset.ranks)
    if preset.sizes:
        hospitals = partition_by_size(records, preset.sizes, hospital_count)
    else:
        hospitals = partition_by_specialty(records, hospital_count)
    return [replace(hospital, rank=preset.ranks[index % len(preset.ranks)]) for index, hospital in enumerate(hospitals)]


def _resolve_plan(
    plan: Plan, strategy: Strategy, hospitals: Sequence[Hospital], releases: ReleaseStore, encoder: QueryEncoder | None
) -> Plan:
    """Validate `plan` as the server does, and adapt it to one process and, if `strategy` pools cases, one trainer."""
    plan = plan.model_copy(update={"strategy": strategy.name, "at_once": 1})
    ranks = {hospital.name: hospital.rank for hospital in hospitals}
    try:
        plan = validate_plan(plan, strategy, ranks, releases, releases.head_id, encoder)
    except ServiceError as error:
        raise InputError(str(error)) from None
    if not strategy.pools_cases:
        return plan
    pooled_examples = plan.examples_each and plan.examples_each * (plan.per_round or len(hospitals))
    return plan.model_copy(update={"quorum": 1, "per_round": None, "examples_each": pooled_examples})


def _list_participants(cohort: Cohort, strategy: Strategy, plan: Plan) -> dict[str, Participant]:
    participants = {
        hospital.name: Participant(cohort.hospital_data[hospital.name].cases.training_count, plan.rank or hospital.rank)
        for hospital in cohort.hospitals
    }
    if not strategy.pools_cases:
        return participants
    # Only the pooled hospital trains, at the highest rank. The others have no training cases, and only evaluate.
    rank = max(participant.rank for participant in participants.values())
    pooled = Participant(cohort.pooled_data.cases.training_count, rank)
    return dict.fromkeys(participants, Participant()) | {POOLED: pooled}


def _create_client(
    cohort: Cohort, name: str, home: Path, releases: ReleaseStore, strategy: Strategy, gated: bool
) -> SimulatedClient:
    data = cohort.pooled_data if strategy.pools_cases and name == POOLED else cohort.hospital_data[name]
    hospital_home = home / "hospitals" / name
    client = HospitalClient(
        hospital_home,
        data.cases,
        data.secret,
        releases.read_blob,
        find_strategy=lambda _: strategy,
        plan_evaluation=plan_gated_evaluation if gated else plan_ungated_evaluation,
    )
    return SimulatedClient(client, data, hospital_home)
