// Show a banner while the service is unreachable, and poll until it responds.

import { h } from "./dom.js";
import { renderIcon } from "./icons.js";

const RETRY_INTERVAL_MS = 2_000;
// A console works while its service is still loading, but the ask page needs the service to be ready.
const PROBE_PATH = document.body.dataset.page === "ask" ? "health/ready" : "health/live";

const banner = h("div.connection", { role: "alert" });
document.body.prepend(banner);

export async function handleConnectionLoss() {
  if (banner.firstChild) return;
  banner.append(renderIcon("alert"), "Connection lost. Trying again…");
  do await new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL_MS));
  while (!(await isServiceReachable()));
  banner.replaceChildren();
  dispatchEvent(new Event("reconnected"));
}

/** Call `callback` after each reconnection, for as long as `element` is in the document. */
export function addReconnectListener(element, callback) {
  addEventListener("reconnected", function listener() {
    if (element.isConnected) callback();
    else removeEventListener("reconnected", listener);
  });
}

const isServiceReachable = () =>
  fetch(PROBE_PATH, { signal: AbortSignal.timeout(5_000) }).then(
    ({ ok }) => ok,
    () => false,
  );

addEventListener("offline", async () => (await isServiceReachable()) || handleConnectionLoss());
