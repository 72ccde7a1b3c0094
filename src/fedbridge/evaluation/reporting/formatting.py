"""Format a report's contents as text, identically for the terminal, Markdown and HTML."""

from fedbridge.evaluation.reporting.report import Cell, Column, Provenance, Report, Table

_LEGEND = (
    "Brackets hold 95% intervals, over questions and not over seeds. Differences are paired by question, and no p is "
    "corrected for the number of tests."
)
_SMALL_SIZE_CAVEAT = (
    "These are small-scale runs, not reproductions: their training and their samples are far below the papers'."
)


def list_caveats(report: Report) -> list[str]:
    """Return the caveats that apply to every table of `report`."""
    return [_SMALL_SIZE_CAVEAT, _LEGEND] if report.provenance.size == "small" else [_LEGEND]


def format_heading(column: Column) -> list[str]:
    """Return two lines: the name of `column`, and its scorer and chance level."""
    return [column.name, column.scorer + (f"; chance {column.chance:.1f}" if column.chance is not None else "")]


def format_rows(table: Table) -> dict[str, list[list[str]]]:
    """Return the lines of each cell of `table`, by row. The first line is the value, or "" if there is none."""
    return {row: list(map(_format_cell, cells, table.columns, strict=True)) for row, cells in table.rows.items()}


def _format_cell(cell: Cell, column: Column) -> list[str]:
    sign = "+" if cell.signed else ""

    def format_number(value: float) -> str:
        return f"{value:{sign}z,.{column.digits}f}"

    lines = ["" if cell.value is None else format_number(cell.value)]
    if cell.low is not None and cell.high is not None:
        lines[0] += f" ({format_number(cell.low)}, {format_number(cell.high)})"
    if cell.p is not None:
        lines.append("p < 0.001" if cell.p < 0.001 else f"p = {cell.p:.{2 if cell.p >= 0.1 else 3}f}")
    if cell.missing:
        lines.append(f"{cell.missing} of {cell.n + cell.missing} missing")
    if cell.paper is not None:
        lines.append(f"paper: {cell.paper:{sign},g}")
    return lines


def list_notes(table: Table) -> list[str]:
    """Return the notes of `table`, followed by its sample sizes."""
    columns = zip(table.columns, zip(*table.rows.values(), strict=True), strict=True)
    counts = {column.name: max(cell.n + cell.missing for cell in cells) for column, cells in columns}
    sizes = {name: count for name, count in counts.items() if count}
    if not sizes:
        return list(table.notes)
    if len(set(sizes.values())) == 1:
        return [*table.notes, f"Sample: {max(sizes.values()):,}."]
    return [*table.notes, f"Sample: {', '.join(f'{count:,} for {name}' for name, count in sizes.items())}."]


def list_warnings(report: Report) -> list[str]:
    """Return a sentence for each set of leaked questions, unreadable rows and failed verdicts in `report`."""
    leaks = [
        f"Questions of {leak.benchmark} found in {' or '.join(leak.found_in)}, and left out: {len(leak.ids):,}."
        for leak in report.left_out
    ]
    unreadable = [
        f"Rows of {name} that couldn't be read, and were left out: {usage.unreadable:,}."
        for name, usage in report.provenance.data.items()
        if usage.unreadable
    ]
    failures = [
        f"Judgements that are missing because {judge} {cause}: {count:,}. A rerun asks again."
        for judge, counts in report.failures.items()
        for cause, count in counts.items()
    ]
    return leaks + unreadable + failures


def format_provenance(provenance: Provenance) -> dict[str, str]:
    """Return `provenance` as labelled lines."""
    lines = {
        "FedBridge": f"{provenance.version}, commit {provenance.commit or 'unknown'}",
        "Seed": str(provenance.seed),
        "Scored on": f"{provenance.device}, in {provenance.precision}",
    }
    for name, revision in provenance.models.items():
        lines[f"Model {name}"] = f"revision {revision[:12]}"
    for name, usage in provenance.data.items():
        lines[f"Data for {name}"] = f"{usage.source}: {usage.rows:,} rows, digest {usage.digest[:12]}"
    for tables, (hospital_count, plan) in provenance.plans.items():
        examples = f"{plan.examples_each} examples a hospital" if plan.examples_each else "one epoch"
        recipe = f"batch {plan.recipe.batch_size}, learning rate {plan.recipe.learning_rate:g}"
        lines[f"Training for {tables}"] = f"{hospital_count} hospitals, {plan.rounds} rounds of {examples}, {recipe}"
    return lines
