// Small parts that every tab uses.

import { h, patch } from "./elements.js";
import { redraw } from "./page.js";

const ICONS = {
  back: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  check: "M5 12l5 5 9-10",
  close: "M6 6l12 12M18 6L6 18",
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  extend: "M3 12h13M12 7l5 5-5 5M21 5v14",
  film: "M4 5h16v14H4zM8 5v14M16 5v14M4 12h4M16 12h4",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.01",
  muted: "M4 9v6h4l5 4V5L8 9zM17 9l5 6M22 9l-5 6",
  pause: "M8 5v14M16 5v14",
  play: "M7 4l13 8-13 8z",
  plus: "M12 5v14M5 12h14",
  reuse: "M4 11a8 8 0 0 1 14-4l2 2M20 4v5h-5M20 13a8 8 0 0 1-14 4l-2-2M4 20v-5h5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5",
  sound: "M4 9v6h4l5 4V5L8 9zM17 9a4 4 0 0 1 0 6M19.500 6a8 8 0 0 1 0 12",
  stack: "M4 9h12v11H4zM8 9V5h12v11h-4",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

/** An action may be async. Whatever it throws is shown, and the page is drawn again after it. */
export const acting = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    toast(error.message, "bad");
  }
  redraw();
};

export const button = (label, action, { kind = "plain", picture, ...rest } = {}) =>
  h(`button.${kind}`, { type: "button", "data-key": label, onclick: acting(action), ...rest }, picture && icon(picture), label);

export const tool = (picture, label, action, rest = {}) =>
  h("button.tool", { type: "button", title: label, "aria-label": label, onclick: acting(action), ...rest }, icon(picture));

export const field = (label, control, hint) =>
  h("label.field", { "data-key": label }, h("span.name", label, hint && h("small", { "aria-hidden": "true" }, hint)), control);

export const group = (label, hint, ...controls) =>
  h("div.field", { role: "group", "aria-label": label, "data-key": label }, h("span.name", label, h("small", hint)), controls);

/** `options` are pairs of a value and its text. */
export const select = (value, options, change, rest = {}) =>
  h("select", { value, onchange: acting(({ target }) => change(target.value)), ...rest },
    options.map(([each, text]) => h("option", { value: each }, text)));

export const input = (value, change, rest = {}) =>
  h("input", { value, autocomplete: "off", oninput: acting(({ target }) => change(target.value)), ...rest });

export const check = (label, checked, change, rest = {}) =>
  h("label.check", { "data-key": label },
    h("input", { type: "checkbox", checked, onchange: acting(({ target }) => change(target.checked)), ...rest }), label);

export const meter = (percent, label) =>
  h("div.meter", { role: "progressbar", "aria-label": label, "aria-valuenow": percent }, h("span", { style: `width: ${percent}%` }));

/** A user's text, which may run either way. */
export const prose = (selector, text) => h(selector, { dir: "auto" }, text);

export const welcome = (title, text, ...actions) => h("div.welcome", h("h2", title), h("p", text), h("div.actions", actions));

let toastTimer;
export function toast(text, tone = "plain") {
  const place = document.getElementById("toast");
  place.replaceChildren(h(`div.${tone}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => place.replaceChildren(), tone === "bad" ? 10_000 : 4000);
}

const dialog = document.querySelector("dialog");
let dialogView = null;

export function drawDialog() {
  if (dialogView) patch(dialog, dialogView());
}

/** Shows `body(finish)` until that is called, and resolves to its argument: nothing if it was dismissed. */
export function ask(title, body) {
  return new Promise((resolve) => {
    const finish = (value) => {
      dialogView = dialog.oncancel = null;
      dialog.close();
      patch(dialog, []);
      resolve(value);
    };
    dialogView = () => [
      h("h2", { id: "dialog-title" }, title),
      body(finish),
      tool("close", "Close", () => finish(), { class: "tool corner" }),
    ];
    dialog.oncancel = () => finish();
    drawDialog();
    dialog.showModal();
  });
}

export const confirmed = (title, text, verb) =>
  ask(title, (finish) => [
    prose("p", text),
    h("div.actions.end", button("Keep", () => finish()), button(verb, () => finish(true), { kind: "danger" })),
  ]);

/** The attributes that let files be dropped on an element. */
export function dropsOn(take) {
  const mark = (on) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    event.currentTarget.classList.toggle("dropping", on);
  };
  return {
    ondragover: mark(true),
    ondragleave: mark(false),
    ondrop: acting((event) => {
      mark(false)(event);
      return event.dataTransfer.files.length > 0 && take([...event.dataTransfer.files]);
    }),
  };
}

const chooser = h("input", { type: "file" });

export const chooseFiles = (accept, multiple = false) =>
  new Promise((resolve) => {
    const finish = () => resolve([...chooser.files]);
    Object.assign(chooser, { accept, multiple, value: "", onchange: finish, oncancel: finish }).click();
  });
