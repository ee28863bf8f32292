// The takes of one request, side by side, from the queue to the finished videos.

import { actions, cancelAll, erase, steering } from "./actions.js";
import { h } from "./elements.js";
import { ratioOf } from "./models.js";
import { button, meter, prose } from "./parts.js";
import { soundTool, togglePlaying, transport } from "./transport.js";
import { countingFromOne, fileOf, hasEnded, isGone, previewOf, secondsOf, stateOf, timeLeft, watch } from "./videos.js";

function picture(video, alone) {
  if (video.data) {
    const shared = { "data-key": video.id, "data-src": fileOf(video), poster: fileOf(video, "poster"), playsinline: true, muted: true };
    return alone
      ? h("video", { ...shared, "data-key": `alone ${video.id}`, controls: true, autoplay: !video.shots, loop: !video.shots, muted: !video.shots })
      : h("video.in-step", { ...shared, preload: "auto", onclick: togglePlaying });
  }
  const preview = previewOf(video);
  const reason = video.error?.code !== "cancelled" && video.error?.message;
  return [
    preview && h("img", { src: preview, alt: "Preview" }),
    h(`div.state.${video.status}${preview && !hasEnded(video) ? ".low" : ""}`,
      h("p", h("b", stateOf(video)), timeLeft(video) && h("span", timeLeft(video))),
      reason && prose("small", countingFromOne(reason)),
      !hasEnded(video) && meter(video.progress, "Progress")),
  ];
}

function take(video, alone) {
  const name = `take ${video.takes.indexOf(video.id) + 1}`;
  const title = video.shots ? null : alone && video.takes.length === 1 ? "Details" : `T${name.slice(1)}`;
  return h("figure.take", { "data-key": video.id, "aria-label": `T${name.slice(1)}`, tabindex: -1 },
    h("div.screen", picture(video, alone)),
    h("figcaption",
      title && h("a", { href: `#/video/${video.id}?alone=1` }, title),
      !video.shots && h("small", `seed ${video.seed}`),
      h("div.actions", steering(video), video.data && !alone && soundTool(video.id, name), actions(video, !alone && name))));
}

/** As many columns as keep the whole grid about as wide as a screen is. */
const columnsFor = (count, ratio) => Math.min(count, ratio < 1 ? 4 : count <= 4 ? 2 : count <= 9 ? 3 : 4);

export function takes(ids) {
  const videos = ids.filter((id) => !isGone(id)).map(watch).filter(Boolean);
  if (!videos.length) return h("div.screen.waiting");
  const [first] = videos;
  const alone = ids.filter((id) => !isGone(id)).length === 1;
  const ratio = ratioOf(first.size);
  const columns = columnsFor(videos.length, ratio);
  const style = `--ratio: ${ratio}; --columns: ${columns}; --rows: ${Math.min(2, Math.ceil(videos.length / columns))}`;
  return h("div.takes", { style, "data-key": first.takes[0] },
    h("div.grid", videos.map((video) => take(video, alone))),
    !alone && h("div.actions",
      videos.some((video) => video.data) && transport(secondsOf(first), first.fps),
      videos.every(hasEnded) ? button("Delete all", () => erase(videos)) : button("Cancel all", () => cancelAll(videos))));
}

/** Its warnings, and the prompt that a language model wrote for it. */
export const notes = (video) => h("div.notes",
  video.warnings.filter(({ code }) => code !== "demo_model").map(({ message }) => prose("p.warning", countingFromOne(message))),
  video.original_prompt && h("details", h("summary", "The prompt as it was written out"), prose("p.full", video.prompt)));
