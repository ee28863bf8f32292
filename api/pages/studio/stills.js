// A video as a small picture, which plays while it is pointed at.

import { h } from "./elements.js";
import { duration } from "./formats.js";
import { redraw } from "./page.js";
import { icon, meter } from "./parts.js";
import { fileOf, hasEnded, secondsOf, stateOf } from "./videos.js";

let playing = null;
let timer;

/** The attributes that make the still of `video` inside an element play. A pointer that only passes loads nothing. */
export function playsOnHover(video) {
  const turn = (id, ms) => () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      playing = id;
      redraw();
    }, ms);
  };
  const [start, stop] = [turn(video.id, 120), turn(null, 0)];
  return { onpointerenter: start, onfocus: start, onpointerleave: stop, onblur: stop };
}

export function still(video, takes = 1) {
  const mark = takes > 1 ? ["stack", `${takes} takes`] : video.shots && ["film", `${video.shots.length} shot${video.shots.length > 1 ? "s" : ""}`];
  return h("span.still",
    video.data && h("img", { src: fileOf(video, "poster"), alt: "", loading: "lazy", draggable: "false" }),
    video.data && playing === video.id && h("video", { "data-src": fileOf(video), muted: true, autoplay: true, loop: true, playsinline: true }),
    !video.data && h(`span.state.${video.status}`, stateOf(video), !hasEnded(video) && meter(video.progress, "Progress")),
    mark && h("span.tag.left", icon(mark[0]), mark[1]),
    video.data && h("span.tag", duration(secondsOf(video))));
}
