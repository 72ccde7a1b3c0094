// The layout of both consoles: the navigation, and the view that the URL fragment selects.

import { renderAccount } from "../shared/account.js";
import { renderBrand } from "../shared/components.js";
import { flattenChildren, h } from "../shared/dom.js";
import { renderIcon } from "../shared/icons.js";

/** Each of `views` is { id, title, iconName, description, render }, and `render()` returns { actions, body }. */
export function mountConsole(root, siteName, principal, views) {
  const links = views.map(({ id, title, iconName }) => h("a", { href: `#${id}` }, renderIcon(iconName), title));
  const main = h("main", { tabindex: -1 });
  const skipButton = h("button.skip", { onclick: () => main.focus() }, "Skip to the content");

  function showCurrentView() {
    const view = views.find(({ id }) => location.hash === `#${id}`) ?? views[0];
    const { actions, body } = view.render();
    links.forEach((link, index) => (link.ariaCurrent = views[index] === view ? "page" : null));
    const heading = h("div", h("h1", { tabindex: -1 }, view.title), h("p.muted", view.description));
    main.replaceChildren(h("header", heading, h("div.actions", actions)), ...flattenChildren(body));
    document.title = `${view.title} · ${siteName} · FedBridge`;
  }

  root.replaceChildren(
    h(
      "div.console",
      h("header.sidebar", skipButton, renderBrand(siteName), h("nav", links), renderAccount(principal)),
      main,
    ),
  );
  addEventListener("hashchange", () => {
    showCurrentView();
    main.querySelector("h1").focus();
  });
  showCurrentView();
}
