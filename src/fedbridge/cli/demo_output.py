"""The demo's terminal output: each round's progress, the test losses, and a sample answer."""

from collections.abc import Iterable, Iterator, Sequence

from fedbridge.cli.ask import print_answer
from fedbridge.cli.output import log_progress
from fedbridge.cli.tables import print_losses
from fedbridge.demo.runner import RunningDemo
from fedbridge.federation.status import RoundStatus
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.rounds import ConsortiumStatus
from fedbridge.records import Document

SAMPLE_NOTICE = "The sample data is model-written, and is not medical advice."
_SAMPLE_QUESTION = "What are the symptoms of breast cancer?"


def train_and_answer(demo: RunningDemo, round_count: int, user_documents: Sequence[Document]) -> None:
    """Train `demo` until `round_count` rounds are finished, then print the test losses and one answer.

    The question is about the first of `user_documents`, or about the sample if there are none.
    """
    if round_count:
        _log_training_progress(demo.train_rounds(round_count))
    print_losses(status := demo.deployment.get_status())
    if not any(hospital.answers for hospital in status.hospitals):
        log_progress("There is no sample answer, because every hospital is paused or has withdrawn its approval.")
        return
    question = _derive_question(user_documents[0]) if user_documents else _SAMPLE_QUESTION
    print(f"Q: {question}\nA: ", end="")
    print_answer(ApiClient(demo.gateway), question)


def _log_training_progress(statuses: Iterable[ConsortiumStatus]) -> None:
    """Log each event in `statuses` once, although every later status repeats it."""
    logged_lines: set[str] = set()
    initial_round = None
    for status in statuses:
        initial_round = status.round if initial_round is None else initial_round
        for line in _describe_run(status, initial_round):
            if line not in logged_lines:
                logged_lines.add(line)
                log_progress(line)


def _describe_run(status: ConsortiumStatus, initial_round: int) -> Iterator[str]:
    if not status.run:
        return
    if initial_round:
        yield f"Resuming after round {initial_round}"
    available_count = sum(not hospital.excuse for hospital in status.hospitals)
    if status.run.state == "running" and available_count < status.run.plan.quorum:
        yield f"Training waits for {status.run.plan.quorum} hospitals; 'fedbridge status' shows why each can't train"
    for round_status in status.rounds[initial_round:]:
        yield from _describe_round(round_status, status.run.until_round)


def _describe_round(status: RoundStatus, round_count: int) -> Iterator[str]:
    prefix = f"Round {status.number} of {round_count}"
    yield f"{prefix} has started"
    for name, participant in status.parts.items():
        if participant.examples:
            yield f"{prefix}: {name} trained on {participant.examples} examples"
    for name, participant in status.parts.items():
        if losses := participant.scores and participant.scores.validation:
            personal = "" if losses.personal is None else f", {losses.personal:.3f} personal"
            yield f"{prefix}: {name} has validation loss {losses.global_:.3f} global{personal}"
        if participant.reason:
            yield f"{prefix}: {name} was left out, as {participant.reason}"
    if status.outcome == "released" and status.release:
        yield f"{prefix} is released as {status.release[:12]}"
    elif status.outcome != "running":
        yield f"{prefix} is {status.outcome}, as {status.detail}"


def _derive_question(document: Document) -> str:
    subject = document.title.partition(":")[0] or " ".join(document.text.split()[:12])
    return f"What should I know about {subject}?"
