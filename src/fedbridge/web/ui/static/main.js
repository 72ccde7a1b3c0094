// Entry point of every page: sign in if necessary, then import the page's module.

import { getJson, postJson } from "./shared/api.js";
import { renderErrorState } from "./shared/components.js";
import { addReconnectListener } from "./shared/connection.js";
import { h } from "./shared/dom.js";
import { popSignOutMessage, recordSignIn } from "./shared/session.js";
import { renderSignInPage } from "./shared/sign-in.js";
import "./shared/theme.js";

const SSO_ERROR_MESSAGES = new Map([
  ["groups", "Your account is in no group that may use this page. Ask your administrator."],
  ["failed", "Single sign-on didn't finish. Try again, and tell your administrator if it keeps failing."],
  ["unreachable", "The identity provider can't be reached. Try again shortly, or use a key."],
]);

const root = document.body.appendChild(h("div.root"));
const getFragmentParams = () => new URLSearchParams(location.hash.slice(1));

/** Redeem the login token in the URL fragment, if any. Return an error message if sign-in failed. */
async function redeemLoginLink() {
  const [loginToken, ssoErrorCode] = [getFragmentParams().get("link"), getFragmentParams().get("refused")];
  let errorMessage = SSO_ERROR_MESSAGES.get(ssoErrorCode);
  if (loginToken) {
    try {
      await postJson("sign-in", { secret: loginToken });
    } catch (error) {
      if (error.status !== 401) throw error; // The token stays in the URL, so that a reload retries it.
      errorMessage = error.message;
    }
  }
  if (loginToken || ssoErrorCode) history.replaceState(null, "", location.pathname);
  return errorMessage;
}

async function startPage() {
  try {
    const errorMessage = await redeemLoginLink();
    const context = await getJson("sign-in");
    if (context.person) {
      recordSignIn();
      const page = await import(`./${document.body.dataset.page}/page.js`);
      page.mountPage(root, context);
    } else {
      root.replaceChildren(renderSignInPage(context, errorMessage, popSignOutMessage(), startPage));
      root.querySelector("input").focus();
    }
  } catch (error) {
    const reloadPage = () => location.reload();
    const emergencyHelp = h("p.fine-print", "In an emergency, call your local emergency number.");
    root.replaceChildren(
      h("main.centered-page", h("h1.visually-hidden", "FedBridge"), renderErrorState(error, reloadPage), emergencyHelp),
    );
    addReconnectListener(root, reloadPage);
  }
}

addEventListener("hashchange", () => getFragmentParams().has("link") && location.reload());
startPage();
