// Ending a session. The page reloads, so that none of its data stays in memory for the next user.

import { deleteResource } from "./api.js";
import { addReconnectListener } from "./connection.js";

const IDLE_TIMEOUT_MINUTES = 30;

const sessionChannel = new BroadcastChannel("session");

function reloadWithMessage(message) {
  sessionStorage.setItem("sign-out-message", message);
  location.reload();
}

/** Return and clear the message that says why the last session ended. */
export function popSignOutMessage() {
  const message = sessionStorage.getItem("sign-out-message");
  sessionStorage.removeItem("sign-out-message");
  return message;
}

export async function signOut(message = "You have signed out.") {
  await deleteResource("sign-in");
  localStorage.setItem("signed-out", "yes");
  sessionChannel.postMessage(message);
  reloadWithMessage(message);
}

/** After a sign-out, force a login prompt: the identity provider may still have the previous user's session. */
export const getSingleSignOnUrl = (startUrl) =>
  localStorage.getItem("signed-out") ? `${startUrl}&afresh=true` : startUrl;
export const recordSignIn = () => localStorage.removeItem("signed-out");

/**
 * Sign out after `IDLE_TIMEOUT_MINUTES` without activity, on pages that display cases.
 * Activity in any of the service's tabs counts, because signing out ends the session in all of them.
 */
export function signOutWhenIdle(root) {
  const recordActivity = () => localStorage.setItem("active", Date.now());
  for (const event of ["pointerdown", "keydown", "wheel", "user-activity"])
    addEventListener(event, recordActivity, { passive: true });
  recordActivity();
  const idleTimer = setInterval(() => {
    if (Date.now() - localStorage.getItem("active") < IDLE_TIMEOUT_MINUTES * 60_000) return;
    clearInterval(idleTimer);
    clearPage(root);
    const trySignOut = () =>
      signOut(`You were signed out after ${IDLE_TIMEOUT_MINUTES} minutes without activity.`).catch(() => {});
    addReconnectListener(root, trySignOut);
    trySignOut();
  }, 10_000);
}

function clearPage(root) {
  root.replaceChildren();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.remove());
}

sessionChannel.onmessage = ({ data }) => reloadWithMessage(data);
addEventListener("unauthorized", () => reloadWithMessage("Your session has ended. Sign in again."));
