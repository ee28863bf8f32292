// Building and updating the page. Strings become text nodes and nothing else, so users' text stays text.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "circle", "text", "title"]);
const PROPERTIES = ["onclick", "oninput", "onchange", "onsubmit", "onkeydown", "onerror"];

/** h("a.big.red", {href}, ...children). The attributes may be left out. Children that are null or false are. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (PROPERTIES.includes(name)) node[name] = value;
    else if (name === "style") node.style.cssText = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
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
  if (old.nodeName === "VIDEO") return;
  const value = fresh.value;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of PROPERTIES) old[name] = fresh[name];
  morphChildren(old, [...fresh.childNodes]);
  if (old.type === "checkbox") Object.assign(old, { checked: fresh.checked, indeterminate: fresh.indeterminate });
  else if (old.matches("input, select") && old !== document.activeElement) old.value = value;
}

function morphChildren(parent, fresh) {
  const keyOf = (node) => node.dataset?.key;
  const old = [...parent.childNodes];
  const byKey = new Map(old.filter(keyOf).map((node) => [keyOf(node), node]));
  const unkeyed = old.filter((node) => !keyOf(node)).values();
  const wanted = fresh.map((node) => {
    const match = keyOf(node) ? byKey.get(keyOf(node)) : unkeyed.next().value;
    byKey.delete(keyOf(node));
    if (match?.nodeName !== node.nodeName || match.id !== node.id) return node;
    morph(match, node);
    return match;
  });
  const kept = new Set(wanted);
  for (const node of old) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Where the focus may go if this element goes: the rows after its own, those before, and then what it is in. */
function heirsOf(element) {
  const row = element.closest("[data-key]");
  const rows = row ? [...row.parentNode.children].filter((sibling) => sibling.dataset.key) : [];
  const place = rows.indexOf(row);
  const heirs = [...rows.slice(place), ...rows.slice(0, place).reverse()].map((each) => each.querySelector("a, button, input"));
  return [...heirs, element.closest("[role=group]")?.querySelector("a, button, input"), element.parentNode.closest("[tabindex]")];
}

/** Gives `parent` these children by changing only what differs, so that focus, selections and a playing video stay. */
export function patch(parent, children) {
  const focused = document.activeElement;
  const heirs = parent.contains(focused) && focused !== parent ? [focused, ...heirsOf(focused)] : [];
  morphChildren(parent, [children].flat(Infinity).filter(Boolean));
  if (document.activeElement !== focused) heirs.find((heir) => heir?.isConnected)?.focus({ preventScroll: true });
}

/** A video starts to download once it has a source, so it gets one only when it is on the page. */
export function startVideos() {
  for (const video of document.querySelectorAll("video:not([src])")) Object.assign(video, { muted: true, src: video.dataset.src });
}

// Formats

export const NONE = "–";
export const count = (number) => (number == null ? NONE : Math.round(number).toLocaleString("en"));
export const bytes = (size) => (size < 2 ** 30 ? `${count(size / 2 ** 20)} MiB` : `${(size / 2 ** 30).toFixed(1)} GiB`);
export const clock = (ms, seconds = true) => new Date(ms).toTimeString().slice(0, seconds ? 8 : 5);

export function moment(ms) {
  const date = new Date(ms);
  if (date.toDateString() === new Date().toDateString()) return clock(ms);
  return `${date.toLocaleDateString("en", { month: "short", day: "numeric" })}, ${clock(ms)}`;
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 9.95) return `${+Math.max(0, seconds).toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [unit, name, partName] = whole < 3600 ? [1, "min", "s"] : [60, "h", "min"];
  const parts = Math.floor(whole / unit);
  return `${Math.floor(parts / 60)} ${name}` + (parts % 60 ? ` ${parts % 60} ${partName}` : "");
}

// Parts

const TONES = {
  good: ["succeeded", "completed", "ready", "delivered", "active"],
  live: ["running", "in_progress", "shooting", "finishing", "busy", "preparing", "denoising", "decoding", "finalizing"],
  warn: ["high", "pending", "loading", "draining", "drained", "stopping", "paused", "retried", "handed_back"],
  bad: ["failed", "lost", "quarantined", "mismatched", "stuck", "silent"],
};

export const toneOf = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "plain";
export const badge = (word) => h(`span.badge.${toneOf(word)}`, word.replace("_", " "));

export const button = (label, onclick, kind = "plain") => h(`button.${kind}`, { type: "button", onclick }, label);
export const heading = (title, note, ...actions) =>
  h("header.page", h("div", h("h1", title), h("p", note)), h("div.actions", actions));
export const card = (title, tools, ...body) => h("section.card", h("header", h("h2", title), h("div.actions", tools)), body);
export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));
export const meter = (share) => h("span.meter", h("span", { style: `width: ${Math.round(100 * share)}%` }));
export const facts = (pairs) =>
  h("dl", Object.entries(pairs).filter(([, value]) => value != null).map(([name, value]) => [h("dt", name), h("dd", value)]));
export const tenantName = ({ tenant }) => h("span", { title: tenant }, tenant);
export const jobLink = (id) => h("a.mono", { href: `#/jobs/${encodeURIComponent(id)}`, title: id }, `…${id.slice(-8)}`);

/** `columns` maps each heading to a function of the row. A heading may end with the classes of its cells.
 * A row is followed by its `id`, `name` or `number`. */
export function table(rows, columns, otherwise) {
  if (!rows.length && otherwise) return otherwise;
  const parts = Object.entries(columns).map(([name, cell]) => [...name.match(/^([^.]*)(.*)$/).slice(1), cell]);
  const cells = (row) => parts.map(([name, classes, cell]) => {
    const content = cell(row) ?? NONE;
    return h(`td${classes}${content === NONE ? ".blank" : ""}`, { "data-label": name }, content);
  });
  return h("div.scroll", h("table",
    h("thead", h("tr", parts.map(([name, classes]) => h(`th${classes}`, { scope: "col" }, h("span", name || "Actions"))))),
    h("tbody", rows.map((row) => keyed(row.id ?? row.name ?? row.number, h("tr", cells(row)))))));
}

/** The address of this view with some of its parameters changed. */
export function changed(route, changes) {
  const query = Object.entries({ ...route.query, ...changes }).filter(([, value]) => value);
  return `#/${route.name}?${new URLSearchParams(query)}`;
}

export const pager = (route, next) =>
  Boolean(route.query.after || next) && h("div.pager", { role: "group", "aria-label": "Pages" },
    Boolean(route.query.after) && h("a.button", { href: changed(route, { after: "" }) }, "Newest"),
    Boolean(next) && h("a.button", { href: changed(route, { after: next }) }, "Older"));

let toastTimer;
export function toast(text, tone = "plain") {
  const place = document.getElementById("toast");
  place.replaceChildren(h(`div.${tone}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => place.replaceChildren(), 6000);
}

/** Resolves to the values of the dialog's inputs, or to null if it is dismissed. */
export function ask(title, body, verb, kind = "primary") {
  const dialog = document.getElementById("dialog");
  return new Promise((resolve) => {
    const finish = (values) => {
      dialog.close();
      dialog.replaceChildren();
      resolve(values);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      finish(Object.fromEntries(new FormData(event.target)));
    };
    dialog.oncancel = () => finish(null);
    dialog.onclick = ({ target }) => void (target.closest("a[href^='#']") && finish(null));
    dialog.setAttribute("aria-labelledby", "dialog-title");
    dialog.replaceChildren(h("form", { onsubmit }, h("h2", { id: "dialog-title" }, title), body,
      h("div.actions", button(verb ? "Back" : "Close", () => finish(null)), verb && h(`button.${kind}`, verb))));
    dialog.showModal();
  });
}
