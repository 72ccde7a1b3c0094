// Buttons and forms. Each shows a busy state, ignores clicks while busy, and displays its action's error.

import { renderNote } from "./components.js";
import { generateId, h } from "./dom.js";
import { renderIcon } from "./icons.js";

const toastContainer = document.body.appendChild(h("div.toasts", { role: "status" }));

export function showToast(text, tone = "good") {
  const toast = toastContainer.appendChild(renderNote(tone, text));
  setTimeout(() => toast.remove(), tone === "good" ? 5_000 : 12_000);
}

/** Run `action` unless `control` is busy. This sets `aria-disabled`, because `disabled` would remove the focus. */
async function runExclusively(control, action, onError) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await action();
  } catch (error) {
    onError(error);
  } finally {
    control.ariaDisabled = null;
  }
}

/** `kind` is "primary", "danger" or "quiet". `label` is the accessible name, and the tooltip if `text` is empty. */
export function renderButton(text, action, { kind, iconName, label } = {}) {
  const onclick = ({ currentTarget }) =>
    runExclusively(currentTarget, action, (error) => showToast(error.message, "bad"));
  const properties = { type: "button", class: kind, "aria-label": label, title: !text && label, onclick };
  return h("button", properties, iconName && renderIcon(iconName), text && h("span", text));
}

export function renderField(label, control, hint) {
  control.id = generateId();
  const hintElement = hint && h("p.fine-print", { id: generateId() }, hint);
  if (hintElement) control.setAttribute("aria-describedby", hintElement.id);
  return h("div.field", h("label", { for: control.id }, label), control, hintElement);
}

export const renderInput = (name, properties) =>
  h("input", { name, autocomplete: "off", spellcheck: "false", ...properties });

/** Each of `options` is [value, text]. */
export const renderSelect = (properties, options, selectedValue) =>
  h(
    "select",
    properties,
    options.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text)),
  );

/** `submit` receives the values of `fields`, keyed by name. */
export function renderForm({ submitLabel, kind = "primary", secondaryButton, submit }, ...fields) {
  const [submitButton, errorContainer] = [h(`button.${kind}`, submitLabel), h("div", { role: "alert" })];
  const element = h("form.stack", fields, errorContainer, h("div.actions", secondaryButton, submitButton));
  element.onsubmit = (event) => {
    event.preventDefault();
    errorContainer.replaceChildren();
    const values = Object.fromEntries(new FormData(element));
    // The user may have navigated away during the request.
    const showError = ({ message }) =>
      element.isConnected ? errorContainer.replaceChildren(renderNote("bad", message)) : showToast(message, "bad");
    runExclusively(submitButton, () => submit(values), showError);
  };
  return element;
}

export function renderSearchBox(label, onSearch) {
  const searchInput = renderInput("text", { type: "search", maxlength: 200, placeholder: label, "aria-label": label });
  const onsubmit = (event) => {
    event.preventDefault();
    onSearch(searchInput.value.trim());
  };
  return h("form.search", { role: "search", onsubmit }, renderIcon("search"), searchInput, h("button", "Search"));
}

/** Render a `value` that is displayed only once, such as an API key, with a copy button. */
export function renderSecret(label, value) {
  const textarea = h(
    "textarea.secret",
    { readonly: true, rows: value.length > 100 ? 6 : 2, onfocus: () => textarea.select() },
    value,
  );
  const copyButton = renderButton(
    "Copy",
    async () => {
      await navigator.clipboard.writeText(value);
      copyButton.replaceChildren(renderIcon("check"), "Copied");
    },
    { iconName: "copy" },
  );
  return [renderField(label, textarea, "Copy it now. It can't be shown again."), h("div.actions", copyButton)];
}
