// The signed-in user, with the theme and sign-out buttons.

import { renderButton } from "./controls.js";
import { h } from "./dom.js";
import { capitalizeText } from "./format.js";
import { signOut } from "./session.js";
import { switchTheme } from "./theme.js";

export function renderAccount({ name, role }) {
  // A patient's session has the name of the portal's API key, not of the patient.
  const identity = role !== "patient" && h("div.identity", h("strong", name), h("span.muted", capitalizeText(role)));
  return h(
    "div.account",
    identity,
    renderButton("", switchTheme, { kind: "quiet", iconName: "theme", label: "Switch between light and dark" }),
    renderButton("", () => signOut(), { kind: "quiet", iconName: "leave", label: "Sign out" }),
  );
}
