// Elements that load their own data, with loading and error states.

import { CONNECTION_ERROR_STATUS } from "../shared/api.js";
import { renderErrorState, renderLoadingState } from "../shared/components.js";
import { addReconnectListener } from "../shared/connection.js";
import { renderButton } from "../shared/controls.js";
import { h, patchChildren } from "../shared/dom.js";

/**
 * Return an element that displays `render(await load())`, and reloads every `pollSeconds` while in the document.
 * Its `refresh()` reloads immediately, and its `rerender()` renders the cached data again.
 */
export function createLiveView(load, render, pollSeconds) {
  const element = h("div.stack", renderLoadingState());
  let [data, latestRequestId, timer, hasFailed] = [undefined, 0, undefined, false];

  element.rerender = () => patchChildren(element, render(data));
  element.refresh = async () => {
    const requestId = ++latestRequestId;
    clearTimeout(timer);
    const [result, error] = await load().then(
      (value) => [value],
      (reason) => [undefined, reason],
    );
    if (requestId !== latestRequestId) return; // A later request has superseded this one.
    hasFailed = Boolean(error);
    if (!error) {
      data = result;
      element.rerender();
    } else if (error.status !== CONNECTION_ERROR_STATUS || !pollSeconds || !data) {
      // After a connection error, a polling view instead keeps its last data below the connection banner.
      patchChildren(element, renderErrorState(error, element.refresh));
    }
    if (pollSeconds) timer = setTimeout(pollData, 1_000 * pollSeconds);
  };

  function pollData() {
    if (!element.isConnected) return;
    if (document.hidden) timer = setTimeout(pollData, 1_000 * pollSeconds);
    else element.refresh();
  }

  addReconnectListener(element, () => hasFailed && element.refresh());
  element.refresh();
  return element;
}

/** Return a paginated list. `load(loadedEntries)` returns the next page as { entries, hasMore, total }. */
export function createPagedView(load, render) {
  const createLoadMoreHandler = (state) => async () => {
    const nextPage = await load(state.entries);
    Object.assign(state, nextPage, { entries: [...state.entries, ...nextPage.entries] });
    element.rerender();
  };
  const element = createLiveView(
    () => load([]),
    (state) => [
      render(state.entries, state.total),
      state.hasMore && h("div.more", renderButton("Show more", createLoadMoreHandler(state))),
    ],
  );
  return element;
}
