// The jobs that are ticked in the list.

import { button } from "./dom.js";
import { h } from "./elements.js";
import { count } from "./formats.js";
import { redraw } from "./server.js";

const chosen = new Map(); // By id, each as it was last seen.
let listed = [];
let query;
let anchor; // The id from which a range goes.

export const selected = () => [...chosen.values()];

/** A job stays ticked when a refresh takes it off the page, but not when the operator asks for another list. */
export function track(jobs, route) {
  const asked = JSON.stringify(route.query);
  if (asked !== query) chosen.clear();
  [listed, query] = [jobs, asked];
  for (const job of jobs) if (chosen.has(job.id)) chosen.set(job.id, job);
}

export function tick(jobs, ticked) {
  for (const job of jobs) {
    if (ticked) chosen.set(job.id, job);
    else chosen.delete(job.id);
  }
  redraw();
}

const placeOf = (id) => listed.findIndex((job) => job.id === id);
const between = (...places) => listed.slice(Math.min(...places), Math.max(...places) + 1);

/** The first box is the one for the whole page. */
function onkeydown(event) {
  const boxes = [...document.querySelectorAll("input.tick")];
  const from = boxes.indexOf(event.target);
  const to = { ArrowUp: from - 1, ArrowDown: from + 1, Home: 0, End: boxes.length - 1 }[event.key];
  if (event.key === "Escape") return tick(selected(), false);
  if (to === undefined) return;
  event.preventDefault();
  boxes[to]?.focus();
  if (event.shiftKey && boxes[to]) tick(between(Math.max(1, from) - 1, Math.max(1, to) - 1), true);
}

export function checkbox(job) {
  const onclick = ({ target, shiftKey }) => {
    const isRange = shiftKey && placeOf(anchor) >= 0;
    const jobs = isRange ? between(placeOf(anchor), placeOf(job.id)) : [job];
    anchor = job.id;
    tick(jobs, target.checked);
  };
  const label = `Select job ${job.id.slice(-8)}`;
  return h("label", h("input.tick", { type: "checkbox", checked: chosen.has(job.id), "aria-label": label, onclick, onkeydown }));
}

export function toolbar(actions) {
  const here = listed.filter((job) => chosen.has(job.id)).length;
  const whole = here > 0 && here === listed.length;
  const onclick = () => tick(whole ? selected() : listed, !whole);
  const box = h("input.tick", { type: "checkbox", checked: whole, "aria-label": "Select all on this page", onclick, onkeydown });
  box.indeterminate = chosen.size > 0 && !whole;
  const away = chosen.size > here && h("small", ` ${count(chosen.size - here)} no longer on this page`);
  const clear = () => {
    document.querySelector("input.tick").focus();
    tick(selected(), false);
  };
  return (listed.length > 0 || chosen.size > 0) && h(chosen.size ? "div.toolbar.in-use" : "div.toolbar", { role: "group", "aria-label": "Selection" },
    h("label.check", box, h("span", { role: "status" }, chosen.size ? [`${count(chosen.size)} selected`, away] : "Select all")),
    chosen.size > 0 && h("div.actions", actions, button("Clear", clear, "quiet")));
}
