"""Start the demo's services, load their data, and run training."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from fedbridge.demo.deployment import STARTUP_TIMEOUT_SECONDS, Deployment, ProgressLogger
from fedbridge.demo.home import select_deployment_directory, write_endpoints
from fedbridge.demo.processes import ProcessDeployment, check_ports
from fedbridge.errors import FedBridgeError, ServiceError
from fedbridge.federation.plan import Plan
from fedbridge.federation.recipe import Recipe
from fedbridge.ingest.upload import upload_records
from fedbridge.models.hub import CLASSIFIERS, DEFAULT_SOURCE, ENCODER, ModelRef
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.knowledge import KnowledgeVersion
from fedbridge.protocol.node_admin import Approvals, NodeOverview
from fedbridge.protocol.rounds import ConsortiumStatus, RunStatus, StartRunRequest
from fedbridge.protocol.sign_in import LoginLink, LoginLinkRequest
from fedbridge.records import Document
from fedbridge.runtime.files import lock_home
from fedbridge.simulation.inputs import SimulationInputs
from fedbridge.simulation.partition import Hospital

DEMO_RECIPE = Recipe(batch_size=4)

_EXAMPLES_PER_HOSPITAL = 48  # The mean, in one round.
_EVALUATION_CASES = 16
_QUORUM = 3
_MIN_INDEXED_CASES_PER_SECOND = 20
_LINK_REQUEST = LoginLinkRequest(minutes=720)


@dataclass(frozen=True)
class RunningDemo:
    """A demo whose services are loaded, and can answer questions."""

    deployment: Deployment
    gateway: ServiceAccess
    hospital_count: int
    log_progress: ProgressLogger
    staff_clients: Mapping[str, ApiClient] = field(default_factory=dict)
    """The clients of one hospital's staff, by page label. Empty if a browser cannot reach the nodes."""

    def format_login_links(self) -> str:
        """Create a single-use login link for each page, and return them as lines for the terminal."""
        clients = {
            "Ask, as a patient": ApiClient(self.gateway),
            "The consortium's console": self.deployment.operator,
            **self.staff_clients,
        }
        urls = {label: client.post("/v1/links", _LINK_REQUEST, LoginLink).url for label, client in clients.items()}
        width = max(map(len, urls))
        lines = [f"  {label:{width}}  {url}" for label, url in urls.items()]
        return "\n".join(["Open the pages. Each link signs in once:", *lines])

    def train_rounds(self, round_count: int) -> Iterator[ConsortiumStatus]:
        """Train until `round_count` rounds are finished, including earlier runs', and yield the status every second.

        The iterator ends when every online hospital has the final release.

        Raises:
            FedBridgeError: The run failed.
        """
        self._ensure_run(round_count)
        for status in self.watch_status():
            yield status
            if status.run and status.run.state == "failed" and status.round < round_count:
                raise FedBridgeError(f"training failed in {status.run.detail}")
            if not status.run or status.run.state != "running":
                break
        self.deployment.wait_until(lambda: self._is_release_synced(status.release), "the last release")

    def watch_status(self) -> Iterator[ConsortiumStatus]:
        """Yield the server's status every second, indefinitely, and restart any service that exits."""
        while True:
            self.deployment.restart_stopped_services(self.log_progress)
            with suppress(ServiceError):
                yield self.deployment.get_status()
            time.sleep(1)

    def _ensure_run(self, round_count: int) -> None:
        """Start a run to round `round_count`, unless it is finished or in progress. A shorter run is stopped first."""
        status = self.deployment.get_status()
        if status.run and status.run.until_round < round_count:
            self.deployment.operator.send("DELETE", "/v1/run")
            status = self.deployment.get_status()
        if status.round < round_count and not (status.run and status.run.state == "running"):
            plan = Plan(
                rounds=round_count - status.round,
                examples=_EXAMPLES_PER_HOSPITAL * self.hospital_count,
                evaluation_cases=_EVALUATION_CASES,
                quorum=min(_QUORUM, self.hospital_count),
                at_once=self.deployment.max_concurrency,
                deadline_seconds=900,
                recipe=DEMO_RECIPE,
            )
            self.deployment.operator.post("/v1/run", StartRunRequest(plan=plan), RunStatus)

    def _is_release_synced(self, release_id: str) -> bool:
        hospitals = self.deployment.get_status().hospitals
        return all(hospital.release == release_id for hospital in hospitals if hospital.online)


@contextmanager
def start_local_demo(
    home: Path, first_port: int, inputs: SimulationInputs, model: str, log_progress: ProgressLogger
) -> Iterator[RunningDemo]:
    """Run every service on this machine, and yield once they can answer questions. Leaving the context stops them.

    Args:
        home: The demo's home directory. A demo of the same inputs and model resumes from it.
        first_port: The gateway's port. The other services use the ports after it.
        inputs: The hospitals and the documents.
        model: The base model's hub name or directory.
        log_progress: Receives each line of progress.
    """
    os.umask(0o077)
    with lock_home(home, "demo"):
        check_ports(first_port, len(inputs.hospitals))
        log_progress(f"Fetching {model} and the de-identification, retrieval and verification models, unless cached")
        base_model = _fetch_models(model)
        directory = select_deployment_directory(home, inputs.compute_fingerprint(base_model.name))
        with ProcessDeployment(directory, first_port) as deployment:
            log_progress("Starting the server, the knowledge service and the gateway")
            deployment.start_consortium(base_model.name)
            demo = load_demo(deployment, inputs, log_progress)
            nodes = {hospital.name: deployment.get_clinician_access(hospital.name) for hospital in inputs.hospitals}
            write_endpoints(home, demo.gateway, inputs.hospitals, nodes)
            name = inputs.hospitals[0].name
            staff_clients = {
                f"Ask, as a clinician at {name}": ApiClient(nodes[name]),
                f"The console of {name}": deployment.connect_to_node(name),
            }
            yield replace(demo, staff_clients=staff_clients)


def load_demo(deployment: Deployment, inputs: SimulationInputs, log_progress: ProgressLogger) -> RunningDemo:
    """Enrol the hospitals of `inputs` in `deployment`, upload the data, and wait until questions can be answered."""
    _upload_documents(deployment, inputs.documents, log_progress)
    log_progress(f"Enrolling {len(inputs.hospitals)} hospitals")
    deployment.start_hospitals(inputs.hospitals)
    approvals = _load_hospitals(deployment, inputs.hospitals, log_progress)
    log_progress("Waiting for each hospital to load the model and index its cases")
    _wait_for_hospitals(deployment, inputs.hospitals, approvals)
    gateway = deployment.get_patient_access()
    deployment.wait_for_service("the gateway", lambda: gateway, probe="ready")
    return RunningDemo(deployment, gateway, len(inputs.hospitals), log_progress)


def _fetch_models(model: str) -> ModelRef:
    """Download every model that the services load, and return the pinned base model."""
    base_model = DEFAULT_SOURCE.pin_model(model)
    DEFAULT_SOURCE.fetch_language_model(base_model)
    DEFAULT_SOURCE.fetch_encoder(ENCODER)
    for classifier in CLASSIFIERS:
        DEFAULT_SOURCE.fetch_classifier(classifier)
    return base_model


def _upload_documents(deployment: Deployment, documents: list[Document], log_progress: ProgressLogger) -> None:
    # The version counts the changes. A second upload would undo later removals and corrections.
    if deployment.curator.get("/v1/edition", KnowledgeVersion).version >= len(documents):
        return
    logged_decile = -1

    def log_each_decile(uploaded_count: int) -> None:
        nonlocal logged_decile
        if (decile := 10 * uploaded_count // len(documents)) > logged_decile:
            logged_decile = decile
            log_progress(f"  knowledge: {uploaded_count:,} of {len(documents):,} documents")

    upload_records(deployment.curator, documents, log_each_decile)


def _load_hospitals(
    deployment: Deployment, hospitals: Sequence[Hospital], log_progress: ProgressLogger
) -> dict[str, Approvals]:
    """Upload each hospital's cases, approve training and questions at a new node, and return each node's approvals."""
    clients = {hospital.name: deployment.connect_to_node(hospital.name) for hospital in hospitals}

    def load_hospital(hospital: Hospital) -> Approvals:
        client = clients[hospital.name]
        # Approving comes first, so a node with cases has been approved once, and any later change is its own.
        if not client.get("/v1/overview", NodeOverview).cases:
            client.send("POST", "/v1/switches", b'{"training": true, "questions": true}')
        upload_records(client, hospital.cases)
        return client.get("/v1/overview", NodeOverview).switches

    approvals, executor = {}, ThreadPoolExecutor(os.cpu_count())  # Each node de-identifies on one core.
    try:
        for hospital, approved in zip(hospitals, executor.map(load_hospital, hospitals), strict=True):
            approvals[hospital.name] = approved
            log_progress(
                f"  {hospital.name}: {len(hospital.cases):,} cases, rank {hospital.rank}{_describe_limits(approved)}"
            )
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
    return approvals


def _describe_limits(approvals: Approvals) -> str:
    """Return what a node with `approvals` won't do, with the command that changes it, or "" if it does everything."""
    limits = {
        "; paused until 'fedbridge node resume'": approvals.paused,
        "; no training until 'fedbridge node approve training'": not approvals.training,
        "; no questions until 'fedbridge node approve questions'": not approvals.questions,
    }
    return "".join(description for description, applies in limits.items() if applies)


def _wait_for_hospitals(
    deployment: Deployment, hospitals: Sequence[Hospital], approvals: Mapping[str, Approvals]
) -> None:
    answering = {
        name
        for name, approved in approvals.items()
        if approved.questions and not (approved.paused or approved.restored)
    }

    def is_every_node_ready() -> bool:
        nodes = [node for node in deployment.get_status().hospitals if node.name in approvals]
        return all(node.ready and not node.indexing and (node.answers or node.name not in answering) for node in nodes)

    time.sleep(1)  # A node reports its state twice a second, so after this the status reflects the uploads.
    indexing_seconds = sum(len(hospital.cases) for hospital in hospitals) / _MIN_INDEXED_CASES_PER_SECOND
    deployment.wait_until(is_every_node_ready, "a hospital", STARTUP_TIMEOUT_SECONDS + indexing_seconds)
