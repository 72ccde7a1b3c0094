// Case search. Nothing is listed before a search, because each displayed case is logged as read.

import { createPagedView } from "../console/data-views.js";
import { postJson } from "../shared/api.js";
import { renderBadge, renderDescriptionList, renderEmptyState, renderNote } from "../shared/components.js";
import { renderButton, renderSearchBox } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { capitalizeText, formatCount, renderDigest } from "../shared/format.js";
import { openEraseByCaseDialog, openEraseByNumberDialog } from "./erasure.js";

export const casesView = {
  id: "cases",
  title: "Cases",
  iconName: "case",
  description: "As they are stored. Each one that you see is entered in the record of reads.",
  render: renderView,
};

function renderView() {
  const results = h(
    "div",
    h(
      "div.panel",
      renderEmptyState(
        "search",
        "Search the cases",
        "By words, a record number or a case's id. An empty search lists them all.",
      ),
    ),
  );
  const refresh = () => results.firstChild.refresh?.();
  const searchCases = (text, wordsOnly = false) => {
    let matchedBy;
    const loadPage = async (loadedEntries) => {
      const request = { text, words_only: wordsOnly, after: loadedEntries.at(-1)?.number };
      const { entries, total, matched_by } = await postJson("v1/cases/search", request);
      matchedBy = matched_by;
      return { entries, total, hasMore: entries.length > 0 && loadedEntries.length + entries.length < total };
    };
    const renderNoResults = () =>
      h(
        "div.panel",
        { role: "status" },
        renderEmptyState(
          "search",
          "No case matches",
          text ? "Names were removed on import, so try the record number." : "None has been imported yet.",
        ),
      );
    const renderMatchNote = (cases) => {
      if (matchedBy === "words")
        return (
          /\d/.test(text) &&
          !wordsOnly &&
          renderNote("warning", `No patient has the number ${text}. These cases only contain it in their text.`)
        );
      const isShared = new Set(cases.map(({ patient }) => patient)).size > 1;
      const owner = matchedBy === "patient" ? "These are the cases of the patient with" : "This is the case with";
      return renderNote(
        isShared ? "warning" : "plain",
        h("p", isShared ? `${text} matches the records of several patients.` : `${owner} the identifier ${text}.`),
        renderButton("Search the text instead", () => searchCases(text, true)),
      );
    };
    const renderResults = (cases, total) =>
      total
        ? [
            renderMatchNote(cases),
            h("p.muted", { role: "status" }, formatCount(total, "case")),
            cases.map((storedCase) => renderCaseCard(storedCase, refresh)),
          ]
        : renderNoResults();
    results.replaceChildren(createPagedView(loadPage, renderResults));
  };
  return {
    actions: renderButton("Erase by record number", () => openEraseByNumberDialog(refresh)),
    body: [renderSearchBox("Words, a record number or a case's id", searchCases), results],
  };
}

function renderCaseCard({ id, patient, split, question, answer, note: text }, refresh) {
  const metadata = h(
    "div.metadata",
    h("span", "Case ", renderDigest(id)),
    h("span", "Patient ", renderDigest(patient)),
    renderBadge("plain", capitalizeText(split)),
  );
  return h(
    "article.panel.case",
    h(
      "header",
      metadata,
      renderButton("Erase the patient", () => openEraseByCaseDialog(id, refresh), {
        label: `Erase the patient of case ${id.slice(0, 12)}`,
      }),
    ),
    text ? renderDescriptionList(["Note", text]) : renderDescriptionList(["Question", question], ["Answer", answer]),
  );
}
