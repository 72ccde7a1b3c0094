"""Write a report as JSON, as one self-contained HTML page, and as Markdown with SVG plots beside it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader

from fedbridge.errors import InputError
from fedbridge.evaluation.reporting import formatting
from fedbridge.evaluation.reporting.plots import plot_table
from fedbridge.evaluation.reporting.report import Report

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$#]")


def write_report(report: Report, output_directory: Path) -> None:
    """Write report.json, report.html, report.md and an SVG file for each plotted table to `output_directory`."""
    plots = {table.name: svg for table in report.tables if (svg := plot_table(table))}
    contents = {
        "report.json": report.model_dump_json(indent=1) + "\n",
        "report.html": _render_html(report, plots),
        "report.md": "\n\n".join(_iter_markdown_blocks(report, plots)) + "\n",
    } | {f"{name}.svg": svg for name, svg in plots.items()}
    try:
        for name, text in contents.items():
            (output_directory / name).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"can't write to {output_directory}: {error.strerror}; choose another --out") from None


def _render_html(report: Report, plots: Mapping[str, str]) -> str:
    loader = PackageLoader("fedbridge.evaluation.reporting", "")
    jinja = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return jinja.get_template("report.html").render(report=report, formatting=formatting, plots=plots)


def _iter_markdown_blocks(report: Report, plots: Mapping[str, str]) -> Iterator[str]:
    yield "# FedBridge evaluation"
    yield " ".join(formatting.list_caveats(report))
    yield from map(_escape_markdown, formatting.list_warnings(report))
    for table in report.tables:
        yield f"## {_escape_markdown(table.title)}"
        rows = ([[row], *cells] for row, cells in formatting.format_rows(table).items())
        yield _format_markdown_table([[""], *map(formatting.format_heading, table.columns)], rows)
        if notes := formatting.list_notes(table):
            yield "\n".join(f"- {_escape_markdown(note)}" for note in notes)
        if table.name in plots:
            yield f"![The same, as a plot]({table.name}.svg)"
    yield "## How it was run"
    provenance = formatting.format_provenance(report.provenance)
    yield _format_markdown_table([[""], [""]], ([[name], [value]] for name, value in provenance.items()))


def _format_markdown_table(header: list[list[str]], rows: Iterable[list[list[str]]]) -> str:
    """Each cell of `header` and `rows` is a list of lines."""

    def format_row(cells: list[list[str]]) -> str:
        return "| " + " | ".join("<br>".join(map(_escape_markdown, filter(None, cell))) for cell in cells) + " |"

    return "\n".join([format_row(header), "|---" * len(header) + "|", *map(format_row, rows)])


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
