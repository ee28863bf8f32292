// One entry of the library: its takes or its shots, and how it was made.

import { downloadOf } from "./actions.js";
import { h } from "./elements.js";
import { duration, moment } from "./formats.js";
import { libraryAddress } from "./library.js";
import { modelNamed, sizeText } from "./models.js";
import { address } from "./page.js";
import { icon, prose, welcome } from "./parts.js";
import { strip } from "./strip.js";
import { notes, takes } from "./takes.js";
import { isGone, promptOf, secondsOf, watch } from "./videos.js";

const linkTo = (id, text) => id && h("a", { href: `#/video/${id}` }, text);
const listed = (items) => (items?.length ? items.join(", ") : null);

function facts(video) {
  const parameters = (modelNamed(video.model)?.parameters ?? []).filter((row) => (video[row.name] ?? row.default) !== row.default);
  const pairs = [
    ["Model", video.model],
    ["Size", `${sizeText(video.size)}, ${video.fps} fps`],
    ["Length", duration(secondsOf(video))],
    ["Steps", video.shots ? null : video.num_inference_steps],
    ...parameters.map(({ name }) => [name.replaceAll("_", " "), String(video[name])]),
    ["Frames", listed(video.keyframes?.map((role) => role.replace("_frame", "")))],
    ["References", listed(video.references?.map(({ label }) => label))],
    ["LoRAs", listed(video.loras?.map(({ name, scale }) => `${name} × ${scale}`))],
    ["Speed-ups", listed(video.provenance?.speedups)],
    ["Weights", video.provenance?.weights],
    ["GPU time", video.gpu_seconds ? duration(video.gpu_seconds) : null],
    ["Made", moment(1000 * video.created_at, false)],
    ["Kept until", video.expires_at && moment(1000 * video.expires_at, false)],
    ["From", linkTo(video.extended_from_video_id ?? video.retake_of ?? video.rerun_of, "An earlier video")],
    ["Later", linkTo(video.retakes?.at(-1), "The latest version")],
    ["Part of", linkTo(video.sequence_id, "A sequence")],
    ["Id", h("code", video.id)],
  ];
  const tags = Object.entries(video.metadata).map(([name, value]) =>
    h("a.chip", { href: address("library", { [`metadata[${name}]`]: value }), dir: "auto" }, `${name}: ${value}`));
  return h("aside.facts",
    !video.shots && prose("p.full", promptOf(video)), notes(video),
    h("dl", pairs.filter(([, value]) => value != null).map(([name, value]) => [h("dt", name), h("dd", value)])),
    h("div.actions", tags),
    h("div.actions", video.data && video.formats?.map((format) => downloadOf(video, format))));
}

let family = []; // The takes last shown, so that the others stay when the one in the address is deleted.

export function videoPage({ name, id, query }) {
  const own = watch(id);
  if (own) family = own.takes;
  const video = own ?? (family.includes(id) ? family.filter((each) => !isGone(each)).map(watch).find(Boolean) : null);
  const back = h("a.button", { href: libraryAddress() }, icon("back"), "Library");
  if (!video) return isGone(id) ? welcome("This video is gone", "It was deleted, or it is another team's.", back) : h("div.screen.waiting");
  const edits = video.shots || name === "sequence";
  const alone = own && (query.alone || edits);
  return [
    h("nav.actions", { "aria-label": "Up" }, back, alone && video.takes.length > 1 && h("a.button", { href: `#/video/${id}` }, icon("stack"), "All takes")),
    h(`div.watch${edits ? ".short" : ""}`, takes(alone ? [id] : video.takes), edits && strip(video)),
    facts(video),
  ];
}
