// Modal dialogs. The native <dialog> traps the focus, closes on Escape, and restores the focus.

import { renderButton, renderForm } from "./controls.js";
import { flattenChildren, generateId, h } from "./dom.js";

/** Open a modal dialog and return { close, setContent }. `kind` is "sheet" for a side panel. */
export function openDialog({ title, kind }, ...children) {
  const [heading, body] = [h("h2", { id: generateId(), tabindex: -1 }, title), h("div.body.stack", children)];
  const closeDialog = () => element.close();
  const header = h(
    "header",
    heading,
    renderButton("", closeDialog, { kind: "quiet", iconName: "close", label: "Close" }),
  );
  const element = h(
    "dialog",
    { class: kind, "aria-labelledby": heading.id, onclose: () => element.remove() },
    header,
    body,
  );
  if (kind === "sheet") element.onclick = ({ target }) => target === element && closeDialog();
  const showModal = () => document.body.appendChild(element).showModal();
  showModal();
  (body.querySelector("input, textarea") ?? heading).focus();
  return {
    close: closeDialog,
    /** Reopens a closed dialog, because a new API key or an erasure report cannot be fetched again. */
    setContent(...content) {
      if (!element.open) showModal();
      body.replaceChildren(...flattenChildren(content));
      heading.focus();
    },
  };
}

/** Open a dialog with a form. It closes when `submit` succeeds, unless `submit` returns content to display. */
export function openFormDialog({ title, submitLabel, kind, submit }, ...fields) {
  const handleSubmit = async (values) => {
    const result = await submit(values);
    if (result) dialog.setContent(result);
    else dialog.close();
  };
  const secondaryButton = renderButton("Cancel", () => dialog.close());
  const dialog = openDialog(
    { title },
    renderForm({ submitLabel, kind, secondaryButton, submit: handleSubmit }, fields),
  );
}

export const openConfirmDialog = ({ title, submitLabel, submit }, ...consequences) =>
  openFormDialog(
    { title, submitLabel, kind: "danger", submit },
    consequences.map((text) => h("p", text)),
  );
