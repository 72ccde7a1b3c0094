"""Terminal tables, including those of the server's status."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from fedbridge.cli.output import strip_control_characters

if TYPE_CHECKING:
    from fedbridge.federation.status import RoundStatus
    from fedbridge.protocol.rounds import ConsortiumStatus, HospitalStatus

_MAX_RICH_ROWS = 200  # Rich takes about 1 ms a row, so a longer table is printed as padded text.
_MAX_PADDING_WIDTH = 70
_PIPE_WIDTH = 200  # Wide enough that cells are not wrapped or truncated.


def print_table(title: str | None, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` under the headers `columns`. A float has three decimals, and None is shown as "-"."""
    text_rows = [[_format_cell(value) for value in row] for row in rows]
    if len(text_rows) > _MAX_RICH_ROWS:
        widths = [min(_MAX_PADDING_WIDTH, max(map(len, column))) for column in zip(columns, *text_rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)) for row in (columns, *text_rows)]
        print(*filter(None, [title]), *lines, sep="\n")
        return
    table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in text_rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else _PIPE_WIDTH
    console.print(table)


def print_hospitals(status: ConsortiumStatus) -> None:
    """Print one row for each hospital in `status`."""
    rows = [
        (
            hospital.name,
            hospital.specialty,
            _describe_state(hospital),
            hospital.version,
            "yes" if hospital.answers else "no",
            hospital.training_cases,
            hospital.rank,
            hospital.excuse or None,
        )
        for hospital in status.hospitals
    ]
    columns = ["Hospital", "Specialty", "State", "Version", "Answers", "Training cases", "Rank", "Can't train, as"]
    print_table(None, columns, rows)


def print_round(status: RoundStatus) -> None:
    """Print one row for each participant in the round `status`."""
    rows = [
        (
            name,
            participant.stage,
            participant.examples,
            float(participant.weight),
            decimal(participant.bytes_up),
            decimal(participant.bytes_down),
            participant.reason or None,
        )
        for name, participant in status.parts.items()
    ]
    title = f"Round {status.number}: {status.outcome}" + (f", as {status.detail}" if status.detail else "")
    print_table(title, ["Hospital", "Stage", "Examples", "Weight", "Sent", "Received", "Left out, as"], rows)


def print_losses(status: ConsortiumStatus) -> None:
    """Print each hospital's test losses under the serving release of `status`, if a round produced that release."""
    if not (serving_round := next((entry for entry in status.rounds if entry.release == status.release), None)):
        return
    rows: list[Sequence[object]] = []
    for name, participant in serving_round.parts.items():
        if losses := participant.scores and participant.scores.test:
            rows.append((name, losses.cases, losses.base, losses.global_, losses.personal))
        else:
            rows.append((name, 0, None, None, None))
    title = f"Test loss after round {serving_round.number} (lower is better)"
    print_table(title, ["Hospital", "Test cases", "Base", "Global", "Personal"], rows)


def _format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else strip_control_characters(str(value))


def _describe_state(hospital: HospitalStatus) -> str:
    if hospital.needs_upgrade:
        return "needs an upgrade"
    if hospital.ready:
        return "ready"
    return "starting" if hospital.online else "offline"
