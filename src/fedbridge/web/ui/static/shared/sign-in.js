// The sign-in form, which every page displays until there is a session.

import { postJson, role } from "./api.js";
import { renderBrand, renderNote } from "./components.js";
import { renderField, renderForm, renderInput } from "./controls.js";
import { h } from "./dom.js";
import { getSingleSignOnUrl } from "./session.js";

const HEADINGS_BY_ROLE = {
  patient: ["Sign in to ask", "Open the link from your patient portal, or enter a key."],
  clinician: ["Sign in to ask", "For this hospital's clinicians."],
  administrator: ["Sign in to the hospital's console", "For this hospital's administrators."],
  operator: ["Sign in to the consortium's console", "For the consortium's operators."],
};
const OTHER_PAGE_BY_ROLE = {
  clinician: ["console", "Go to the hospital's console"],
  administrator: ["./", "Go to the clinicians' page"],
};

export function renderSignInPage(context, errorMessage, signOutMessage, onSignedIn) {
  const [[title, subtitle], otherPage] = [HEADINGS_BY_ROLE[role], OTHER_PAGE_BY_ROLE[role]];
  const submit = async ({ secret }) => {
    await postJson("sign-in", { secret });
    await onSignedIn();
  };
  const keyInput = renderInput("secret", { type: "password", required: true, maxlength: 1_000, placeholder: "fbk_…" });
  document.title = "Sign in · FedBridge";
  return h(
    "main.centered-page",
    renderBrand(),
    h(
      "div.panel.stack",
      h("div", h("h1", title), h("p.muted", subtitle)),
      (errorMessage || signOutMessage) &&
        h("div", { role: "alert" }, renderNote(errorMessage ? "bad" : "plain", errorMessage ?? signOutMessage)),
      context.single_sign_on && [
        h("a.button.primary", { href: getSingleSignOnUrl(context.single_sign_on) }, "Use single sign-on"),
        h("div.divider", "or"),
      ],
      renderForm(
        { submitLabel: "Sign in", kind: context.single_sign_on ? "plain" : "primary", submit },
        renderField("Key", keyInput),
      ),
    ),
    role === "patient" && h("p", context.urgent_help),
    otherPage && h("a", { href: otherPage[0] }, otherPage[1]),
  );
}
