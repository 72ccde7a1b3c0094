"""Plot a table as SVG: each value with its interval, the chance level and the paper's value; or its loss curves."""

import io
from collections.abc import Mapping
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedbridge.evaluation.reporting.report import Cell, Column, Table

_COLORS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00")
_PAPER_COLOR, _REFERENCE_COLOR = "#d55e00", "#9aa5b1"
_ROW_INCHES, _PANEL_INCHES = 0.24, 2.1
_INTERVAL_LEGEND = "\u25cf ours, with its 95% interval; \u25c7 the paper's; dashes: chance, or no change"
_STYLE: dict[str, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",  # Keep text as text, so that it is small and searchable.
    "text.parse_math": False,  # A model's name may contain "$".
}


def plot_table(table: Table) -> str | None:
    """Return an `<svg>` element that is valid both inline and as a file, or None if `table` has nothing to plot."""
    # A fixed salt makes the element ids reproducible, and distinct between the plots of one page.
    with style.context(["default", _STYLE | {"svg.hashsalt": table.name}]):
        figure = _plot_curves(table.curves) if table.curves else _plot_intervals(table)
        if figure is None:
            return None
        buffer = io.StringIO()
        metadata = {"Title": table.title, "Creator": None, "Date": None, "Format": None, "Type": None}
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata=metadata)
    document = buffer.getvalue()
    return document[document.index("<svg") :].replace("<svg", '<svg role="img"', 1)


def _plot_intervals(table: Table) -> Figure | None:
    """Return a forest plot with a panel for each column that has an interval."""
    panels = []
    for index, column in enumerate(table.columns):
        cells = {row: row_cells[index] for row, row_cells in table.rows.items() if row_cells[index].low is not None}
        # Differences would need a separate axis, so they are plotted only in a column with nothing else.
        if cells := {row: cell for row, cell in cells.items() if not cell.signed} or cells:
            panels.append((column, cells))
    rows = [row for row in table.rows if any(row in cells for _, cells in panels)]
    if not rows:
        return None

    figure = Figure(figsize=(_PANEL_INCHES * len(panels), _ROW_INCHES * len(rows)))
    margins = {"left": 0, "right": 1, "bottom": 0, "top": 1}  # The labels lie outside, and saving expands to fit them.
    (all_axes,) = figure.subplots(1, len(panels), sharey=True, squeeze=False, gridspec_kw=margins)
    for axes, (column, cells) in zip(all_axes, panels, strict=True):
        _draw_panel(axes, column, {rows.index(row): cell for row, cell in cells.items()})
    all_axes[0].set_yticks(range(len(rows)), rows)
    all_axes[0].set_ylim(len(rows) - 0.5, -0.5)
    all_axes[0].annotate(_INTERVAL_LEGEND, (0, 0), (0, -34), xycoords="axes fraction", textcoords="offset points")
    return figure


def _draw_panel(axes: Axes, column: Column, cells_by_row_index: Mapping[int, Cell]) -> None:
    axes.set_title(column.name.rpartition(": ")[2].rpartition("/")[2], fontsize="medium", fontweight="bold")
    axes.spines["left"].set_visible(False)
    axes.tick_params(left=False)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    reference = 0 if next(iter(cells_by_row_index.values())).signed else column.chance
    if reference is not None:
        axes.axvline(reference, color=_REFERENCE_COLOR, linestyle="--", linewidth=1)
    for row_index, cell in cells_by_row_index.items():
        assert cell.value is not None and cell.low is not None and cell.high is not None
        axes.plot([cell.low, cell.high], [row_index, row_index], color=_COLORS[0])
        axes.plot(cell.value, row_index, "o", color=_COLORS[0], markersize=5)
        if cell.paper is not None:
            axes.plot(cell.paper, row_index, "D", color=_PAPER_COLOR, fillstyle="none", markersize=5)


def _plot_curves(curves: Mapping[str, list[float]]) -> Figure:
    figure = Figure(figsize=(5.5, 3))
    axes = figure.subplots()
    axes.set_prop_cycle(color=_COLORS)
    for row, losses in curves.items():
        axes.plot(range(1, len(losses) + 1), losses, marker=".", label=row)
    axes.set(xlabel="Round", ylabel="Training loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
