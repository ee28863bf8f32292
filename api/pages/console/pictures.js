// What a job looks like: the poster of its video, or the preview that it has so far.

import { h } from "./elements.js";
import { picture, redraw } from "./server.js";

const PREVIEW_SIDE = 256;
const REST_MS = 60_000;

const failedAt = new Map(); // By job, so that a poster which cannot be made is not asked for at every refresh.

export const posterPath = (job) => job.video_path && `${job.video_path}&variant=poster`;

function poster(job) {
  const onerror = () => {
    failedAt.set(job.id, Date.now());
    redraw();
  };
  if (!job.video_path || Date.now() - failedAt.get(job.id) < REST_MS) return null;
  // `loading` comes first, or the copy that each refresh builds and drops would fetch it.
  return h("img", { loading: "lazy", src: posterPath(job), alt: "", onerror });
}

/** A canvas, since a preview needs the key, which an image cannot send. drawPreviews fills it. */
export function preview(job) {
  if (!job.preview) return null;
  const sides = job.size.split("x");
  const [width, height] = sides.map((side) => Math.ceil((PREVIEW_SIDE * side) / Math.max(...sides)));
  const { step } = job.preview;
  return h("canvas", { width, height, role: "img", "aria-label": `Preview after step ${step}`, "data-job": job.id, "data-version": `${job.attempts}.${step}` });
}

export const thumbnail = (job) => h("span.thumbnail", poster(job) ?? preview(job));

const drawn = new WeakMap();

export function drawPreviews() {
  document.querySelectorAll("canvas[data-job]").forEach(async (canvas) => {
    const wanted = `${canvas.dataset.job} ${canvas.dataset.version}`;
    if (drawn.get(canvas) === wanted) return;
    drawn.set(canvas, wanted);
    const bitmap = await picture(`jobs/${canvas.dataset.job}/preview`);
    if (bitmap && drawn.get(canvas) === wanted) canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    bitmap?.close();
  });
}
