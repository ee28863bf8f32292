// Building and updating a page. Strings become text nodes and nothing else, so users' text stays text.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "circle", "text", "title"]);
const CONTROLS = "a, button, input";
const handlers = new WeakMap();

const flatten = (children) => [children].flat(Infinity).filter((child) => child != null && child !== false && child !== "");

/** h("a.big.red", {href}, ...children). The attributes may be left out. Children that are null or false are. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  handlers.set(node, Object.keys(attributes).filter((name) => name.startsWith("on")));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") node.style.cssText = value; // The pages' policy forbids the attribute.
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...flatten(children));
  if ("value" in attributes && (tag === "select" || tag === "textarea")) node.value = attributes.value;
  return node;
}

/** Has `patch` follow this node when its place among its siblings changes. */
export function keyed(key, node) {
  if (key != null) node.dataset.key = key;
  return node;
}

function morph(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const { value, checked, indeterminate } = fresh;
  const isBrowsers = (name) => name === "open" || (name === "src" && fresh.hasAttribute("data-src"));
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !isBrowsers(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of [...(handlers.get(old) ?? []), ...handlers.get(fresh)]) old[name] = fresh[name];
  handlers.set(old, handlers.get(fresh));
  morphChildren(old, [...fresh.childNodes]);
  if (!old.matches("input, select, textarea") || old.type === "file") return;
  if (old.nodeName === "INPUT") Object.assign(old, { checked, indeterminate });
  if (old.value !== value && old !== document.activeElement) old.value = value;
}

const identity = (node) => `${node.nodeName} ${node.id} ${node.dataset?.key}`;

/** Unloading a video frees its connection and its decoder at once. */
function discard(node) {
  for (const video of node.nodeName === "VIDEO" ? [node] : (node.querySelectorAll?.("video") ?? [])) {
    video.removeAttribute("src");
    video.load();
  }
  node.remove();
}

/** A child is matched by its tag, its id and its key. */
function morphChildren(parent, children) {
  const unused = new Map();
  for (const node of parent.childNodes) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const pairs = children.map((fresh) => [unused.get(identity(fresh))?.shift(), fresh]);
  for (const node of [...unused.values()].flat()) discard(node);
  let next = parent.firstChild;
  for (const [old, fresh] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? fresh, next);
    if (old) morph(old, fresh);
  }
}

/** Where the focus may go if this element goes: the rows after its own, those before, and then what it is in. */
function heirsOf(element) {
  const row = element.closest("[data-key]");
  const rows = row ? [...row.parentNode.children].filter((sibling) => sibling.dataset.key) : [];
  const place = rows.indexOf(row);
  const heirs = [...rows.slice(place), ...rows.slice(0, place).reverse()].map((each) => (each.matches(CONTROLS) ? each : each.querySelector(CONTROLS)));
  return [...heirs, element.closest("[role=group]")?.querySelector(CONTROLS), element.parentNode.closest("[tabindex]")];
}

/** Gives `parent` these children by changing only what differs, so that focus, selections and a playing video stay. */
export function patch(parent, children) {
  const focused = document.activeElement;
  const heirs = parent.contains(focused) && focused !== parent ? [focused, ...heirsOf(focused)] : [];
  morphChildren(parent, flatten(children));
  if (document.activeElement !== focused) heirs.find((heir) => heir?.isConnected)?.focus({ preventScroll: true });
}

/** A video starts to download once it has a source, so it gets one only when it is on the page. */
export function startVideos() {
  for (const video of document.querySelectorAll("video[data-src]:not([src])")) {
    Object.assign(video, { muted: video.hasAttribute("muted"), src: video.dataset.src });
  }
}
