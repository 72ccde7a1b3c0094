// Charts positioned in percentages, so that they fit any width without re-rendering.
// Each has a visually hidden data table for screen readers.

import { renderTable } from "../shared/components.js";
import { h } from "../shared/dom.js";

const MAX_AXIS_LABELS = 8;

const formatPercent = (fraction) => `${(100 * fraction).toFixed(2)}%`;

/** Return a linear scale with about four round steps that covers `values`. */
function createScale(values) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const roughStep = (max - min || max || 1) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(roughStep));
  const step = magnitude * [1, 2, 5, 10].find((multiple) => multiple * magnitude >= roughStep);
  const firstTickIndex = Math.floor(min / step);
  const stepCount = Math.max(1, Math.ceil(max / step) - firstTickIndex);
  return {
    ticks: Array.from({ length: stepCount + 1 }, (_, index) =>
      Number(((firstTickIndex + index) * step).toPrecision(12)),
    ),
    decimals: Math.max(0, -Math.floor(Math.log10(step))),
    toFraction: (value) => (value / step - firstTickIndex) / stepCount,
  };
}

const getDefinedValues = (series) => series.flatMap(({ values }) => values).filter((value) => value != null);
const renderLegend = (series) =>
  h(
    "ul.legend",
    series.map(({ name, kind }) => h("li", h(`span.mark.${kind}`), name)),
  );

/** A chart is { heading, labels, series, format }. Each series is { name, kind, values }, with one value per label. */
function renderFigure({ heading, labels, series, format }, ...graphics) {
  const valueColumns = series.map(({ name, values }) => [
    name,
    (index) => values[index] != null && format(values[index]),
  ]);
  const dataTable = h(
    "div.visually-hidden",
    renderTable([[heading, (index) => labels[index]], ...valueColumns], [...labels.keys()]),
  );
  return h("figure.chart", h("div", { "aria-hidden": "true" }, graphics, renderLegend(series)), dataTable);
}

/** Render the axes, and for each label a column with a tooltip that lists its values. */
function renderPlot(chart, { ticks, toFraction }, formatTick, renderMarks, overlay) {
  const { heading, labels, series, format } = chart;
  const labelStride = Math.ceil(labels.length / MAX_AXIS_LABELS);
  const renderTooltip = (index) =>
    series.map(
      ({ name, kind, values }) =>
        values[index] != null && h("div", h(`span.mark.${kind}`), name, h("b", format(values[index]))),
    );
  const renderColumn = (label, index) =>
    h(
      `div.column.${2 * index < labels.length ? "left-half" : "right-half"}`,
      renderMarks(index),
      index % labelStride === 0 && h("span.label", label),
      h("div.tooltip", h("strong", `${heading} ${label}`), renderTooltip(index)),
    );
  const gridLines = ticks.map((tick) =>
    h("div.grid-line", { style: { bottom: formatPercent(toFraction(tick)) } }, h("span", formatTick(tick))),
  );
  return renderFigure(chart, h("div.plot", gridLines, overlay, h("div.columns", labels.map(renderColumn))));
}

export function renderLineChart(chart) {
  const yScale = createScale(getDefinedValues(chart.series));
  const lines = chart.series.map(({ kind, values }) => {
    const points = values.flatMap((value, index) =>
      value == null ? [] : `${index + 0.5} ${1 - yScale.toFraction(value)}`,
    );
    return points.length > 1 && h(`path.${kind}`, { d: `M${points.join("L")}` });
  });
  const renderDots = (index) =>
    chart.series.map(
      ({ kind, values }) =>
        values[index] != null &&
        h(`span.mark.${kind}`, { style: { bottom: formatPercent(yScale.toFraction(values[index])) } }),
    );
  const overlay = h("svg", { viewBox: `0 0 ${chart.labels.length} 1`, preserveAspectRatio: "none" }, lines);
  return renderPlot(chart, yScale, (tick) => tick.toFixed(yScale.decimals), renderDots, overlay);
}

export function renderBarChart(chart) {
  const yScale = createScale([0, ...getDefinedValues(chart.series)]);
  const renderBars = (index) =>
    chart.series.map(({ kind, values }) =>
      h(`span.bar.${kind}`, { style: { height: formatPercent(yScale.toFraction(values[index])) } }),
    );
  return renderPlot(chart, yScale, chart.format, renderBars);
}

/** Render one row per label. Dots show small differences that zero-based bars would hide. */
export function renderDotChart(chart) {
  const { labels, series, format } = chart;
  const xScale = createScale(getDefinedValues(series));
  const getPosition = (value) => ({ style: { left: formatPercent(xScale.toFraction(value)) } });
  const renderRow = (label, index) =>
    h(
      "div.row",
      h("span.name", label),
      h(
        "div.track",
        xScale.ticks.map((tick) => h("i", getPosition(tick))),
        series.map(({ kind, values }) => values[index] != null && h(`span.mark.${kind}`, getPosition(values[index]))),
      ),
      series.map(({ values }) => h("span.figure", values[index] == null ? "–" : format(values[index]))),
    );
  const ticks = h(
    "div.track",
    xScale.ticks.map((tick) => h("span.label", getPosition(tick), tick.toFixed(xScale.decimals))),
  );
  const axis = h(
    "div.row.axis",
    h("span"),
    ticks,
    series.map(({ name }) => h("span.figure", name)),
  );
  return renderFigure(chart, h("div.dots", axis, labels.map(renderRow)));
}
