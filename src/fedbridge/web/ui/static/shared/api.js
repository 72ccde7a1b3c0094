// Client for the service that served this page. It uses the CLI's HTTP API, with a session cookie instead of a key.

import { handleConnectionLoss } from "./connection.js";
import { formatSentence } from "./format.js";

const GET_TIMEOUT_MS = 20_000; // A request that hangs counts as a lost connection.

export const CONNECTION_ERROR_STATUS = 0;
export const role = document.body.dataset.role;

/** An API failure. `status` is the HTTP status, or `CONNECTION_ERROR_STATUS` if the service is unreachable. */
export class ApiError extends Error {
  constructor(status, message) {
    super(formatSentence(message));
    this.status = status;
  }
}

export function reportConnectionError() {
  handleConnectionLoss();
  return new ApiError(CONNECTION_ERROR_STATUS, "the connection was lost");
}

export async function sendRequest(method, path, body, signal) {
  const headers = { "X-FedBridge-Role": role, "Content-Type": "application/json" };
  if (method !== "GET") dispatchEvent(new Event("user-activity"));
  let response;
  try {
    response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : reportConnectionError();
  }
  if (response.ok) return response;
  const errorMessage = await response.json().then(
    (errorBody) => errorBody.error?.message,
    () => null,
  );
  if (response.status === 401 && path !== "sign-in") dispatchEvent(new Event("unauthorized"));
  // A 502 or higher without an error body comes from a proxy, not from the service.
  if (!errorMessage && response.status > 501) throw reportConnectionError();
  throw new ApiError(
    response.status,
    errorMessage ?? `the service, or a proxy before it, answered with status ${response.status}`,
  );
}

async function readJson(pendingResponse) {
  return (await pendingResponse).json().catch(() => Promise.reject(reportConnectionError()));
}

function buildUrl(path, query = {}) {
  const params = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return params.size ? `${path}?${params}` : path;
}

export const getJson = (path, query, timeoutMs = GET_TIMEOUT_MS) =>
  readJson(sendRequest("GET", buildUrl(path, query), undefined, AbortSignal.timeout(timeoutMs)));
export const postJson = (path, body) => readJson(sendRequest("POST", path, body));
export const deleteResource = (path, query) => sendRequest("DELETE", buildUrl(path, query));
