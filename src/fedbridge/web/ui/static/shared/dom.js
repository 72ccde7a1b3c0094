// DOM construction. A string only ever becomes a text node or an attribute value, never markup.

const SVG_TAGS = new Set(["svg", "g", "path", "line", "circle", "text", "title"]);
const EVENT_HANDLERS = ["onclick", "onchange"];

/**
 * Create an element, hyperscript style: h("button.primary", { onclick }, "Save").
 * The properties are optional, and children that are false or null are omitted.
 */
export function h(selector, ...args) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const properties = args[0]?.constructor === Object ? args.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(args));
  return element;
}

export const flattenChildren = (...children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Patch the child nodes of `parent` in place to match `children`, which preserves focus, hover and selection. */
export function patchChildren(parent, ...children) {
  const [oldNodes, newNodes] = [[...parent.childNodes], [...h("div", children).childNodes]];
  oldNodes.slice(newNodes.length).forEach((node) => node.remove());
  newNodes.forEach((node, index) => (oldNodes[index] ? patchNode(oldNodes[index], node) : parent.append(node)));
}

function patchNode(oldNode, newNode) {
  if (oldNode.nodeName !== newNode.nodeName) return oldNode.replaceWith(newNode);
  if (oldNode.nodeType === Node.TEXT_NODE) return oldNode.data === newNode.data || oldNode.replaceWith(newNode);
  for (const name of oldNode.getAttributeNames()) if (!newNode.hasAttribute(name)) oldNode.removeAttribute(name);
  for (const { name, value } of newNode.attributes) {
    if (name === "style")
      oldNode.style.cssText = value; // The content security policy forbids setting the style attribute.
    else if (oldNode.getAttribute(name) !== value) oldNode.setAttribute(name, value);
  }
  for (const handler of EVENT_HANDLERS) oldNode[handler] = newNode[handler];
  patchChildren(oldNode, [...newNode.childNodes]);
}

let lastId = 0;
export const generateId = () => `element-${++lastId}`;
