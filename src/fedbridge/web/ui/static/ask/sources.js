// An answer's citations: the lists below it, and each passage with its supporting spans highlighted.

import { renderDescriptionList, renderNote } from "../shared/components.js";
import { openDialog } from "../shared/dialogs.js";
import { flattenChildren, h } from "../shared/dom.js";
import { renderDigest, renderWebLink } from "../shared/format.js";
import { renderIcon } from "../shared/icons.js";

const HEADINGS = { knowledge: "Sources", case: "Similar cases at this hospital" };

const getCitationTitle = (citation) => citation.title || citation.document_id;

export function renderSourceLists(citations) {
  const lists = Object.entries(HEADINGS).map(([kind, heading]) => {
    const citationsOfKind = citations.filter((citation) => citation.kind === kind);
    return (
      citationsOfKind.length > 0 &&
      h(
        "div.sources",
        h("h3", heading),
        h(
          "ul",
          citationsOfKind.map((citation) => h("li", renderCitationCard(citation))),
        ),
      )
    );
  });
  return flattenChildren(lists);
}

function renderCitationCard(citation) {
  const origin =
    citation.kind === "case" ? "De-identified case" : flattenChildren(citation.source, citation.date).join(" · ");
  const label = h("span", h("strong", getCitationTitle(citation)), h("span.muted", origin));
  return h("button", { onclick: () => showSource(citation) }, h("span.cite", citation.n), label);
}

export function showSource(citation) {
  const isCase = citation.kind === "case";
  openDialog(
    { title: `${isCase ? "Similar case" : "Source"} ${citation.n}`, kind: "sheet" },
    h("h3", getCitationTitle(citation)),
    h("blockquote", highlightSpans(citation.text, citation.supporting)),
    h("p.fine-print", "The answer stands on the marked words."),
    isCase
      ? [
          renderDescriptionList(["Case", renderDigest(citation.document_id)]),
          renderNote("plain", "This was another patient. Your reading of it is recorded."),
        ]
      : renderDescriptionList(
          ["Source", citation.source || "Not stated"],
          ["Date", citation.date || "Not stated"],
          ["Version", citation.version],
          ["Page", citation.page],
          ["Original", renderWebLink(citation.url, citation.url, renderIcon("outside")) || citation.url],
        ),
  );
}

function highlightSpans(text, spans) {
  let offset = 0;
  const segments = spans.map((span) => {
    const before = text.slice(offset, text.indexOf(span, offset));
    offset += before.length + span.length;
    return [before, h("mark", span)];
  });
  return [segments, text.slice(offset)];
}
