// Presentational components that all pages share.

import { flattenChildren, h } from "./dom.js";
import { renderIcon } from "./icons.js";

/** `tone` is "good", "warning", "bad", "busy" or "plain". The colour never conveys more than `text` does. */
export const renderBadge = (tone, text) => h(`span.badge.${tone}`, text);

export const renderNote = (tone, ...children) =>
  h(`div.note.${tone}`, renderIcon({ good: "check", plain: "info" }[tone] ?? "alert"), h("div", children));

export function renderPanel({ title, description, actions }, ...body) {
  const heading = h("div", h("h2", title), description && h("p.muted", description));
  return h("section.panel", { "aria-label": title }, h("header", heading, actions && h("div.actions", actions)), body);
}

export const renderStat = (label, value, detail) =>
  h("div.stat", h("div.muted", label), h("div.value", value), h("div.fine-print", detail));

export const renderEmptyState = (iconName, title, hint) =>
  h("div.state", renderIcon(iconName), h("strong", title), h("p.muted", hint));

export const renderLoadingState = (text = "Loading…") =>
  h("div.state", { role: "status" }, h("span.spinner"), h("p.muted", text));

export function renderErrorState(error, retry) {
  const retryButton = h("button", { type: "button", onclick: retry }, "Try again");
  return h(
    "div.state",
    { role: "alert" },
    renderIcon("alert"),
    h("strong", "This can't be shown"),
    h("p.muted", error.message),
    retryButton,
  );
}

/** Each of `entries` is [term, description]. Entries without a description are omitted. */
export const renderDescriptionList = (...entries) =>
  h(
    "dl.facts",
    entries.map(([term, value]) => flattenChildren(value).length > 0 && h("div", h("dt", term), h("dd", value))),
  );

export const renderProgress = (label, value, max) => h("progress", { "aria-label": label, value, max });

/**
 * Each of `columns` is [heading, renderContent(row), kind].
 * The optional kind is "number", or "action" for a column with a visually hidden heading.
 */
export function renderTable(columns, rows) {
  const renderHeading = ([name, , kind]) =>
    h("th", { scope: "col", class: kind }, kind === "action" ? h("span.visually-hidden", name) : name);
  const renderCell = (row, [name, renderContent, kind]) => {
    const content = flattenChildren(renderContent(row));
    const children = content.length > 0 || kind === "action" ? content : h("span.muted", "–");
    return h("td", { "data-heading": name, class: kind, "data-blank": !content.length }, h("div", children));
  };
  const body = rows.map((row) =>
    h(
      "tr",
      columns.map((column) => renderCell(row, column)),
    ),
  );
  return h("table", h("thead", h("tr", columns.map(renderHeading))), h("tbody", body));
}

export const renderBrand = (subtitle) =>
  h(
    "div.brand",
    h("img", { src: "static/icon.svg", alt: "" }),
    h("div", h("strong", "FedBridge"), subtitle && h("span.muted", subtitle)),
  );
