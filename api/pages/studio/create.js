// The Create tab: the form, and what has come of it.

import { change, choices, chooseModel, chosenModel, clear, draft, request } from "./draft.js";
import { h } from "./elements.js";
import { addAnywhere, frames, isUploading, references } from "./inputs.js";
import { caveat, describe, ideas } from "./models.js";
import { memory, redraw } from "./page.js";
import { acting, ask, button, check, dropsOn, field, prose, select, toast, tool, welcome } from "./parts.js";
import { asCurl, submitOnce } from "./server.js";
import * as settings from "./settings.js";
import { still } from "./stills.js";
import { notes, takes } from "./takes.js";
import { isGone, promptOf, remember, watch } from "./videos.js";

const MOST_RECENT = 12;

let recent = memory.get("recent") ?? []; // The ids of each request's takes, newest first.
let shown = 0;
let sending = false;
let refusal = null;

async function send(order) {
  [sending, refusal] = [true, null];
  redraw();
  try {
    const video = remember(await submitOnce("order", order));
    recent = [video.takes, ...recent.filter(([id]) => id !== video.id)].slice(0, MOST_RECENT);
    memory.set("recent", recent);
    shown = 0;
    requestAnimationFrame(() => document.querySelector(".result")?.scrollIntoView({ block: "nearest", behavior: "smooth" }));
  } catch (error) {
    refusal = error.message;
    const culprit = document.querySelector(`.request [name="${CSS.escape(error.param?.split(/[.[]/)[0] ?? "")}"]`);
    culprit?.closest("details")?.setAttribute("open", "");
    culprit?.focus();
  }
  sending = false;
  redraw();
}

export function finishInterruptedOrder() {
  const order = memory.get("order");
  if (order?.underWay) send(order);
}

function generate(event) {
  event.preventDefault();
  if (!sending && !isUploading()) send(request());
}

/** A page that is not on HTTPS has no clipboard. */
async function copyAsCurl() {
  const command = asCurl(request());
  const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
  if (copied) return toast("The command is copied.");
  return ask("Copy this command", () => h("textarea.command", { readonly: true, rows: 14, "aria-label": "Command", value: command, onfocus: ({ target }) => target.select() }));
}

function origin() {
  const video = watch(draft.extends.id);
  return h("div.origin", video && still(video),
    h("div.about", h("b", "Goes on from"), prose("small", video ? promptOf(video) : isGone(draft.extends.id) && "A video that is gone")),
    tool("close", "Make a new video instead", () => change({ extends: null })));
}

function form(model) {
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) event.currentTarget.requestSubmit();
  };
  const onpaste = acting(({ clipboardData: { files, types } }) => files.length > 0 && !types.includes("text/plain") && addAnywhere([...files]));
  const verb = draft.extends ? "Extend" : "Generate";
  return h("form.request", { "aria-label": "Request", onsubmit: generate, onkeydown, onpaste, ...dropsOn(addAnywhere) },
    h("div.fields",
      draft.extends && origin(),
      field("Model", select(model.id, choices().map((each) => [each.id, `${each.id} · ${describe(each)}`]), chooseModel, { name: "model" })),
      field("Prompt", h("textarea", {
        id: "prompt", name: "prompt", rows: 4, dir: "auto", required: true, value: draft.prompt,
        placeholder: draft.extends ? "What happens next?" : "Describe a scene, and how it sounds",
        oninput: acting(({ target }) => change({ prompt: target.value })),
      })),
      model.enhance_prompt && check("Have a language model write it out in full", draft.enhance, (enhance) => change({ enhance })),
      !draft.extends && [model.inputs.references ? references() : frames(model), settings.shape(model)],
      settings.length(model), settings.takes(model), settings.loras(model), settings.project(), settings.more(model)),
    h("footer",
      h("p.refusal", { role: "alert", dir: "auto" }, refusal),
      h("div.actions",
        button("Reset", () => { clear(); refusal = null; }),
        button("Copy as curl", copyAsCurl, { picture: "code" }),
        h("button.primary", { "aria-disabled": sending || isUploading() ? "true" : null, title: "Ctrl+Enter" },
          sending ? "Sending…" : isUploading() ? "Uploading…" : draft.takes === "1" ? verb : `${verb} ${draft.takes}`))));
}

function result(model) {
  const requests = recent.map((ids) => ids.filter((id) => !isGone(id))).filter((ids) => ids.length);
  const ids = requests[shown] ?? requests[0];
  const note = caveat(model) && h("p.caveat", caveat(model));
  if (!ids) {
    const use = (prompt) => {
      change({ prompt });
      Object.assign(document.getElementById("prompt"), { value: prompt }).focus();
    };
    const offers = ideas(model).map((idea) => button(idea, () => use(idea), { kind: "chip" }));
    return [welcome("What shall we shoot?", "Describe a scene and its sound, or drop a picture to start from.", offers), note];
  }
  const video = watch(ids[0]);
  const earlier = (each, index) => {
    const first = watch(each[0]);
    const onclick = acting(() => { shown = index; });
    return first && h("button.card", { type: "button", "data-key": each[0], "aria-pressed": String(each === ids), onclick },
      still(first, each.length), prose("span.caption", promptOf(first)));
  };
  return [
    video && prose("p.lead", promptOf(video)), takes(ids), video && notes(video), note,
    requests.length > 1 && h("div.recent", { role: "group", "aria-label": "Recent requests" }, requests.map(earlier)),
  ];
}

export function createTab() {
  const model = chosenModel();
  return [form(model), h("section.result", { "aria-label": "Result", ...dropsOn(addAnywhere) }, result(model))];
}
