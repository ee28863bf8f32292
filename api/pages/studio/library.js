// The Library tab. Only the rows in sight are on the page, so a long list does not make it grow.

import { h } from "./elements.js";
import { moment } from "./formats.js";
import { modelNamed, offer, sizeText } from "./models.js";
import { address, memory, redraw, route } from "./page.js";
import { button, icon, input, prose, select, welcome } from "./parts.js";
import { Shelf } from "./shelf.js";
import { playsOnHover, still } from "./stills.js";
import { isGone, peek, promptOf, watch } from "./videos.js";

const GAP = 16;
const CAPTION = 70;
const SPARE_ROWS = 2;
const STATUSES = [["", "Any status"], ["completed", "Done"], ["in_progress", "In progress"], ["queued", "Waiting"], ["failed", "Failed"]];

let shelf = null;
let shelfAddress = null;
let layout = null;
let scrolled = 0;
let typing;

export const libraryAddress = () => shelfAddress ?? memory.get("place")?.address ?? "#/library";

/** The days of the address are the user's own, and `to` is one of them. */
function filtersOf({ from, to, ...others }) {
  const midnight = (day, later) => {
    const date = new Date(`${day}T00:00`);
    return Math.max(0, date.setDate(date.getDate() + later) / 1000);
  };
  return { ...others, ...(from && { created_after: midnight(from, 0) }), ...(to && { created_before: midnight(to, 1) }) };
}

function open(start) {
  shelf?.close();
  shelfAddress = location.hash;
  shelf = new Shelf(filtersOf(route().query), start);
  scrolled = 0;
  scrollTo(0, 0);
}

function filter(changes, delay = 0) {
  history.replaceState(null, "", address("library", { ...route().query, ...changes }));
  clearTimeout(typing);
  typing = delay ? setTimeout(() => { typing = null; redraw(); }, delay) : null;
}

function filters(query) {
  const day = (name, label) => h("label.day", label, input(query[name] ?? "", (value) => filter({ [name]: value }, 400), { type: "date" }));
  const text = (name, label, rest) =>
    input(query[name] ?? "", (value) => filter({ [name]: value }, 250), { "aria-label": label, placeholder: label, dir: "auto", ...rest });
  const others = Object.keys(query).filter((name) => name.startsWith("metadata[") && name !== "metadata[project]");
  return h("form.filters", { role: "search", onsubmit: (event) => event.preventDefault() },
    h("div.search", icon("search"), text("q", "Search prompts", { id: "search", type: "search" })),
    text("metadata[project]", "Project"),
    select(query.status ?? "", STATUSES, (status) => filter({ status }), { "aria-label": "Status" }),
    select(query.model ?? "", [["", "Any model"], ...offer.models.map(({ id }) => [id, id])], (model) => filter({ model }), { "aria-label": "Model" }),
    day("from", "From"), day("to", "To"),
    others.map((name) => button(`${name.slice(9, -1)}: ${query[name]}`, () => filter({ [name]: "" }), { kind: "chip", picture: "close" })));
}

function card({ key, ids }, index) {
  const left = ids.filter((id) => !isGone(id));
  const lead = watch(left.find((id) => peek(id).data) ?? left.find((id) => !["paused", "done"].includes(peek(id).stage)) ?? left.find((id) => peek(id).status !== "failed") ?? left[0]);
  const about = [lead.metadata.project, modelNamed(lead.model)?.id ?? lead.model, sizeText(lead.size)].filter(Boolean).join(" · ");
  return h("a.card", { href: `#/video/${lead.id}`, "data-key": key, "data-index": index, ...playsOnHover(lead) },
    still(lead, left.length), prose("span.caption", promptOf(lead).slice(0, 300)),
    h("small", h("span", about), h("time", moment(1000 * lead.created_at, false))));
}

function measure() {
  const grid = document.getElementById("grid");
  if (!grid) requestAnimationFrame(redraw);
  const width = grid?.clientWidth ?? innerWidth;
  const columns = Math.max(2, Math.floor((width + GAP) / (250 + GAP)));
  const pitch = Math.round(((width - GAP * (columns - 1)) / columns) * (9 / 16)) + CAPTION + GAP;
  return { columns, pitch, top: grid ? grid.getBoundingClientRect().top + scrollY : 0 };
}

function moveFocus(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -layout.columns, ArrowDown: layout.columns }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  event.currentTarget.querySelector(`[data-index="${Number(event.target.dataset.index) + step}"]`)?.focus();
}

function grid(entries) {
  layout = measure();
  const { columns, pitch, top } = layout;
  const topRow = Math.max(0, Math.floor((scrolled - top) / pitch));
  const first = Math.max(0, topRow - SPARE_ROWS);
  const end = (topRow + Math.ceil(innerHeight / pitch) + SPARE_ROWS + 1) * columns;
  if (end + 2 * columns > entries.length) shelf.readMore();
  memory.set("place", { address: shelfAddress, start: entries[topRow * columns - 1]?.ids[0] ?? shelf.start }, { lasting: false });
  const style = `height: ${Math.ceil(entries.length / columns) * pitch}px; padding-top: ${first * pitch}px;
    grid-template-columns: repeat(${columns}, minmax(0, 1fr)); grid-auto-rows: ${pitch - GAP}px; gap: ${GAP}px`;
  return h("div", { id: "grid", style, onkeydown: moveFocus },
    entries.slice(first * columns, end).map((entry, index) => card(entry, first * columns + index)));
}

function ending(entries, query) {
  if (shelf.fault) return welcome("The list stops here", shelf.fault, button("Try again", () => { shelf.fault = null; }));
  if (shelf.more) return h("p.caveat", { role: "status" }, Object.keys(query).length ? "Searching…" : "Loading…");
  if (entries.length || shelf.start) return null;
  return Object.keys(query).length
    ? welcome("Nothing matches", "No video of your team has all of that.", h("a.button", { href: "#/library" }, "Clear the filters"))
    : welcome("No videos yet", "All that your team makes, here or through the API, is kept on this page.", h("a.button.primary", { href: "#/create" }, "Create one"));
}

export function libraryTab({ query }) {
  if (!shelf) open(memory.get("place")?.address === location.hash ? memory.get("place").start : undefined);
  else if (shelfAddress !== location.hash && !typing) open();
  const entries = shelf.entries;
  return [
    filters(query),
    shelf.start && h("p.caveat", "This is where you were. ", button("Show the newest", () => open(), { kind: "link" })),
    grid(entries), ending(entries, query),
  ];
}

/** Once the tab is on the page again. */
export function returnToLibrary() {
  scrollTo(0, scrolled);
  if (scrolled < (layout?.pitch ?? 0)) shelf.readNewer();
}

addEventListener("scroll", () => {
  if (!document.getElementById("grid")) return;
  const row = (offset) => Math.floor((offset - layout.top) / layout.pitch);
  if (row(scrollY) !== row(scrolled)) redraw();
  scrolled = scrollY;
}, { passive: true });

setInterval(() => {
  if (document.getElementById("grid") && !document.hidden && scrolled < layout.pitch) shelf.readNewer();
}, 5000);
