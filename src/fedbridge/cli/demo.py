"""`fedbridge demo`: a whole consortium on this machine."""

import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from fedbridge.cli.connection import get_default_demo_home
from fedbridge.cli.output import log_progress
from fedbridge.defaults import DEFAULT_BASE_MODEL


def run_demo(
    home: Annotated[
        Path | None, Option(help="The directory for the demo's state.  [default: ~/.local/share/fedbridge/demo]")
    ] = None,
    port: Annotated[int, Option(min=1, max=65535, help="The gateway's port. Other services use the next ones.")] = 8700,
    hospitals: Annotated[int, Option(min=2, max=100, help="The number of hospitals; half are specialised.")] = 10,
    rounds: Annotated[int, Option(min=0, help="Train until this many rounds are finished.")] = 2,
    cases: Annotated[Path | None, Option(help="Your own cases, as JSON Lines.")] = None,
    knowledge: Annotated[Path | None, Option(help="Your own documents, as JSON Lines.")] = None,
    dataset: Annotated[str | None, Option(help="Cases from a Hugging Face data set, by name or directory.")] = None,
    model: Annotated[str | None, Option(help="The base model, by name or directory.  [default: SmolLM2-135M]")] = None,
    should_exit: Annotated[bool, Option("--exit", help="Stop after the sample answer.")] = False,
) -> None:
    """Simulate a consortium on this machine: train together, then answer questions. A rerun resumes."""
    from fedbridge.cli.demo_output import SAMPLE_NOTICE, train_and_answer
    from fedbridge.demo.home import ENDPOINTS_FILE
    from fedbridge.demo.runner import start_local_demo
    from fedbridge.simulation.inputs import SimulationInputs

    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, _raise_interrupt)
    directory = (home or get_default_demo_home()).resolve()
    endpoints_path = directory / ENDPOINTS_FILE
    is_finished = False
    try:
        inputs = SimulationInputs.from_files(hospitals, cases, knowledge, dataset)
        with start_local_demo(directory, port, inputs, model or DEFAULT_BASE_MODEL, log_progress) as demo:
            if not (knowledge and (cases or dataset)):
                log_progress(SAMPLE_NOTICE)
            log_progress(f"Ready: {demo.gateway.url}/v1 answers while training runs. Keys are in {endpoints_path}")
            log_progress(demo.format_login_links())
            train_and_answer(demo, rounds, inputs.documents if knowledge else ())
            if rounds and not should_exit:  # The first links have scrolled out of view.
                print(f"\n{demo.format_login_links()}")
            _print_usage_hint(demo.gateway.url, endpoints_path, home, should_exit)
            is_finished = True
            if not should_exit:
                for _ in demo.watch_status():
                    pass
    except KeyboardInterrupt:
        log_progress("Stopped. The same command resumes.")
        raise Exit(0 if is_finished else 128 + signal.SIGINT) from None


def _raise_interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A second Ctrl-C must not interrupt the shutdown.
    raise KeyboardInterrupt


def _print_usage_hint(gateway_url: str, endpoints_path: Path, home: Path | None, should_exit: bool) -> None:
    executable = "fedbridge" if shutil.which("fedbridge") else str(Path(sys.executable).with_name("fedbridge"))
    command = shlex.join([executable, "ask", *(["--home", str(home.resolve())] if home else [])])
    print(
        f"\n{'Run the demo without --exit to ask more' if should_exit else 'Ask more, until Ctrl-C'}:\n"
        f'  {command} "YOUR QUESTION"\n'
        f"  or any OpenAI client at {gateway_url}/v1, with the key in {endpoints_path}",
        flush=True,
    )
