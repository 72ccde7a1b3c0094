"""The commands that Compose and Helm run: `fedbridge credentials` and `fedbridge simulation`."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fedbridge.cli.output import log_progress

if TYPE_CHECKING:
    from fedbridge.deployment.secret_stores import SecretStore

OutOption = Annotated[
    Path | None, Option(help="Store credentials under this directory.  [default: in Kubernetes Secrets]")
]
PrefixOption = Annotated[str, Option(help="The prefix of the host names server, knowledge and gateway.")]
HospitalsOption = Annotated[int, Option(envvar="DEMO_HOSPITALS", min=2, max=100, help="The number of hospitals.")]
CasesOption = Annotated[Path | None, Option(envvar="DEMO_CASES", help="Cases, as JSON Lines.  [default: the sample]")]
KnowledgeOption = Annotated[
    Path | None, Option(envvar="DEMO_KNOWLEDGE", help="Documents, as JSON Lines.  [default: the sample]")
]


def create_consortium_credentials(out: OutOption = None, prefix: PrefixOption = "") -> None:
    """Create the credentials of the server, the knowledge service and the gateway. Existing ones are kept."""
    from fedbridge.deployment.credentials import ensure_consortium_credentials

    ensure_consortium_credentials(_open_secret_store(out), prefix)
    log_progress(f"{prefix}server, {prefix}knowledge and {prefix}gateway have their credentials.")


def create_hospital_credentials(name: str, out: OutOption = None) -> None:
    """Create a node's credentials, unless they exist."""
    from fedbridge.deployment.credentials import ensure_hospital_credentials

    ensure_hospital_credentials(_open_secret_store(out), name)
    log_progress(f"{name} has its credentials.")


def check_simulation(
    hospitals: HospitalsOption = 10, cases: CasesOption = None, knowledge: KnowledgeOption = None
) -> None:
    """Check that the simulation fits in memory and that its data is valid."""
    from fedbridge.demo.memory import check_memory
    from fedbridge.simulation.inputs import SimulationInputs

    check_memory(hospitals)
    SimulationInputs.from_files(hospitals, cases, knowledge)


def invite_hospitals(
    out: OutOption = None,
    prefix: PrefixOption = "",
    hospitals: HospitalsOption = 10,
    cases: CasesOption = None,
    knowledge: KnowledgeOption = None,
) -> None:
    """Create each simulated hospital's invitation and credentials, which its node needs to start."""
    from fedbridge.demo.containers import ContainerDeployment
    from fedbridge.simulation.inputs import SimulationInputs

    inputs = SimulationInputs.from_files(hospitals, cases, knowledge)
    deployment = ContainerDeployment(_open_secret_store(out), prefix, inputs.compute_fingerprint())
    deployment.start_hospitals(inputs.hospitals)
    for number, hospital in enumerate(inputs.hospitals, start=1):
        log_progress(f"{prefix}hospital-{number} is invited as {hospital.name}")


def run_simulation(
    out: OutOption = None,
    prefix: PrefixOption = "",
    hospitals: HospitalsOption = 10,
    cases: CasesOption = None,
    knowledge: KnowledgeOption = None,
    rounds: Annotated[int, Option(envvar="DEMO_ROUNDS", min=0, help="Train until this many rounds are finished.")] = 2,
    announce: Annotated[
        str | None, Option(help="Print this as the gateway's URL, with its key and login links, and keep running.")
    ] = None,
    ready_file: Annotated[Path | None, Option(help="Create this file once questions can be answered.")] = None,
) -> None:
    """Invite the simulated hospitals, upload their cases, train, and print a sample answer. A rerun resumes."""
    from fedbridge.cli.demo_output import SAMPLE_NOTICE, train_and_answer
    from fedbridge.demo.containers import ContainerDeployment
    from fedbridge.demo.runner import load_demo
    from fedbridge.simulation.inputs import SimulationInputs

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0 if announce else 128 + signal.SIGTERM))
    inputs = SimulationInputs.from_files(hospitals, cases, knowledge)
    deployment = ContainerDeployment(_open_secret_store(out), prefix, inputs.compute_fingerprint())
    demo = load_demo(deployment, inputs, log_progress)
    endpoint = f"any OpenAI client at {announce}/v1, with the key {demo.gateway.key}" if announce else "the gateway"
    if not (cases and knowledge):
        log_progress(SAMPLE_NOTICE)
    log_progress(f"Ready. While training runs, ask through {endpoint}")
    if announce:
        log_progress(demo.format_login_links())
    if ready_file:
        ready_file.touch()
    train_and_answer(demo, rounds, inputs.documents if knowledge else ())
    if announce:
        print(f"\n{demo.format_login_links()}")
    print(f"\nAsk more through {endpoint}", flush=True)
    if announce:
        signal.pause()


def _open_secret_store(directory: Path | None) -> SecretStore:
    from fedbridge.deployment.secret_stores import DirectorySecretStore, KubernetesSecretStore

    return DirectorySecretStore(directory) if directory else KubernetesSecretStore()
