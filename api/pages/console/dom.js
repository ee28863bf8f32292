// The parts that the console's views are made of.

import { h, keyed } from "./elements.js";
import { NONE } from "./formats.js";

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
