// A sequence as a strip of shots, which can be added to, reordered and retaken.

import { changed, discard, finishedShot, isEdited, joinOf, newShot, request, setShots, shotsOf, toRender } from "./edit.js";
import { h } from "./elements.js";
import { duration } from "./formats.js";
import { sizeText } from "./models.js";
import { go, randomWord } from "./page.js";
import { acting, ask, button, check, field, icon, input, meter, prose, tool } from "./parts.js";
import { submitOnce } from "./server.js";
import { Shelf } from "./shelf.js";
import { playsOnHover, still } from "./stills.js";
import { countingFromOne, isGone, peek, promptOf, remember, stateOf, watch } from "./videos.js";

let dragged = null;
let sending = false;
let refusal = null; // With the id of the video that it is about.

/** Resolves to the fields that differ from the shot's, or to nothing. */
async function askForShot(title, verb, shot, { first, old, note }) {
  const fields = { prompt: shot.prompt, seconds: String(+shot.seconds.toFixed(3)), join: shot.join };
  const before = { ...fields };
  let reseeds = true;
  const set = (name) => (value) => { fields[name] = value; };
  const agreed = await ask(title, (finish) =>
    h("form.fields", { onsubmit: (event) => { event.preventDefault(); finish(true); } },
      note && h("p.warning", note),
      field("Prompt", h("textarea", { rows: 5, dir: "auto", required: true, value: fields.prompt, oninput: ({ target }) => set("prompt")(target.value) })),
      field("Seconds", input(fields.seconds, set("seconds"), { type: "number", step: "any", min: 0.02, required: true })),
      !first && check("Continue from the last frame of the shot before", fields.join === "continue", (on) => set("join")(on ? "continue" : "cut")),
      old && check("Use a new seed", reseeds, (on) => { reseeds = on; }),
      h("div.actions.end", h("button.primary", verb))));
  if (!agreed) return null;
  const differing = Object.entries(fields).filter(([name, value]) => !old || value !== before[name]);
  const changes = Object.fromEntries(differing.map(([name, value]) => [name, name === "seconds" ? Number(value) : value]));
  if (old && reseeds) changes.seed = randomWord();
  return Object.keys(changes).length ? changes : null;
}

/** Resolves to a finished video that can be joined to this one. */
async function askForVideo(like) {
  let shelf = new Shelf({ status: "completed" });
  let wanted = 12;
  const search = (q) => {
    shelf.close();
    shelf = new Shelf({ status: "completed", q });
  };
  const suits = (video) => video && ["size", "fps", "family"].every((name) => video[name] === like[name]);
  const chosen = await ask("Add a video from the library", (finish) => {
    const videos = shelf.entries.flatMap(({ ids }) => ids.map(peek)).filter(suits);
    const looks = videos.length < wanted && shelf.more && shelf.all.length < 25 * wanted; // Few may suit it.
    if (looks) shelf.readMore();
    return [
      input(shelf.filters.q ?? "", search, { type: "search", "aria-label": "Search prompts", placeholder: "Search prompts", dir: "auto" }),
      h("p", shelf.fault ?? `${looks ? "Looking for" : "These are the"} videos with the sequence's kind of model, its rate and its size of ${sizeText(like.size)}.`),
      h("div.choices", videos.slice(0, wanted).map((video) =>
        h("button.card", { type: "button", "data-key": video.id, onclick: () => finish(video), ...playsOnHover(video) },
          still(video), prose("span.caption", promptOf(video).slice(0, 300))))),
      (videos.length > wanted || shelf.more) && button("Look further back", () => { wanted += 12; }),
    ];
  });
  shelf.close();
  return chosen;
}

function pictureOf(video, shot, fresh) {
  if (fresh && shot.number == null) return h("span.still", h("span.state", "New shot"));
  const stored = video.shots?.[shot.number];
  if (stored && stored.status !== "completed") {
    return h("span.still", h(`span.state.${stored.status}`, stateOf(stored), stored.status !== "failed" && meter(stored.progress, "Progress")));
  }
  const id = shot.video ?? stored.video_id;
  const clip = watch(id);
  if (clip?.data) return h("div", playsOnHover(clip), still(clip));
  return h("span.still", isGone(id) && h("span.state", "Kept only in the sequence"));
}

function item(video, shots, index, fresh) {
  const shot = shots[index];
  const name = `shot ${index + 1}`;
  const move = (from, to) => to in shots && setShots(video, shots.toSpliced(from, 1).toSpliced(to, 0, shots[from]));
  const retake = async () => {
    const note = shot.video && "This makes a new shot from the prompt alone, without the video's frames or references.";
    const changes = await askForShot(`Retake ${name}`, "Retake", shot, { first: index === 0, old: shot.number != null, note });
    if (!changes) return;
    const next = shot.video ? newShot(changes) : changed(shot, { prompt: shot.prompt, ...changes });
    setShots(video, shots.with(index, next));
  };
  const fault = video.shots?.[shot.number]?.error;
  const dragging = {
    draggable: "true",
    ondragstart: () => { dragged = index; },
    ondragend: () => { dragged = null; },
    ondragover: (event) => dragged != null && event.preventDefault(),
    ondrop: acting(() => dragged != null && move(dragged, index)),
  };
  return h(`li.shot${fresh ? ".fresh" : ""}`, { "data-key": shot.key, "aria-label": `S${name.slice(1)}`, ...dragging },
    h("small", h("b", index + 1), joinOf(shot, index) === "continue" && [icon("extend"), "continues"], h("span", fresh ? "to render" : duration(shot.seconds))),
    pictureOf(video, shot, fresh),
    prose("span.caption", fault && fault.code !== "cancelled" ? fault.message : shot.prompt.slice(0, 300)),
    h("div.actions",
      tool("back", `Move ${name} earlier`, () => move(index, index - 1), { "aria-disabled": index === 0 ? "true" : null }),
      tool("next", `Move ${name} later`, () => move(index, index + 1), { "aria-disabled": index + 1 in shots ? null : "true" }),
      tool("reuse", `Retake ${name}`, retake),
      tool("trash", `Remove ${name}`, () => setShots(video, shots.toSpliced(index, 1)), { disabled: shots.length === 1 })));
}

async function render(video, shots) {
  if (sending) return;
  [sending, refusal] = [true, null];
  try {
    const next = remember(await submitOnce("edit-order", request(video, shots)));
    discard(video);
    go(`video/${next.id}`);
  } catch (error) {
    refusal = { id: video.id, text: countingFromOne(error.message) };
  }
  sending = false;
}

export function strip(video) {
  const shots = shotsOf(video);
  const fresh = toRender(video, shots);
  const count = fresh.filter(Boolean).length;
  const append = (shot) => setShots(video, [...shots, shot]);
  const addNew = async () => {
    const changes = await askForShot("Add a shot", "Add", { prompt: "", seconds: 5, join: "cut" }, {});
    if (changes) append(newShot(changes));
  };
  const addFinished = async () => {
    const chosen = await askForVideo(video);
    if (chosen) append(finishedShot(chosen));
  };
  const ready = isEdited(video) || count > 0;
  return h("section.strip", { "aria-label": "Sequence" },
    h("header",
      h("h2", "Shots", h("small", `${duration(shots.reduce((sum, shot) => sum + shot.seconds, 0))} in all`)),
      h("div.actions",
        button("Add a shot", addNew, { picture: "plus" }),
        button("Add from the library", addFinished, { picture: "stack" }),
        isEdited(video) && button("Discard changes", () => discard(video)),
        ready && button(count ? `Render ${count} shot${count > 1 ? "s" : ""} and join` : "Join", () => render(video, shots), { kind: "primary" }))),
    h("p.refusal", { role: "alert", dir: "auto" }, refusal?.id === video.id && refusal.text),
    h("ol", shots.map((_, index) => item(video, shots, index, fresh[index]))),
    ready && h("p.caveat", "This makes a new sequence. The present video stays as it is."));
}
