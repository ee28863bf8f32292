// The video objects that the page has seen, kept fresh for as long as they are shown.

import { duration } from "./formats.js";
import { pause, redraw } from "./page.js";
import { get, getFile, link } from "./server.js";

const MOST_AT_ONCE = 3; // A browser has six connections, and the videos need some.
const LINK_MS = 3_600_000;

const known = new Map();
let shown = new Set();

function entryOf(id) {
  if (!known.has(id)) known.set(id, { due: 0 });
  return known.get(id);
}

export const hasEnded = (video) => video.status === "completed" || video.status === "failed";

const isPostponed = (video) => video.warnings?.some(({ code }) => code === "budget_exceeded");

/** The less that it can change, the less often it is read. A key may have a limit on its requests. */
function msUntilStale(video) {
  if (hasEnded(video)) return 300_000;
  if (video.stage === "paused" || isPostponed(video)) return 5000;
  return video.queue_position > 1 ? 2500 : 700;
}

export function remember(video) {
  const entry = entryOf(video.id);
  // Each reading has a new link, and a new link would load the picture again.
  if (entry.video?.data && Date.now() < entry.linkedAt + LINK_MS) video.data = entry.video.data;
  else entry.linkedAt = Date.now();
  Object.assign(entry, { video, gone: false, due: Date.now() + msUntilStale(video) });
  if (video.data && entry.preview) URL.revokeObjectURL(entry.preview.url);
  redraw();
  return video;
}

export function forget(id) {
  Object.assign(entryOf(id), { video: undefined, gone: true, due: Infinity });
  redraw();
}

export const isGone = (id) => Boolean(known.get(id)?.gone);
export const peek = (id) => known.get(id)?.video;

/** Called as the page is drawn. It is undefined until it has been read. */
export function watch(id) {
  shown.add(id);
  return entryOf(id).video;
}

export function beginDrawing() {
  shown = new Set();
}

async function refresh(id, entry) {
  entry.reading = true;
  try {
    remember(await get(`videos/${encodeURIComponent(id)}`));
  } catch (error) {
    if (error.status === 404 || error.status === 410) forget(id);
    else entry.due = Date.now() + 1000 * (error.seconds || 2);
  }
  entry.reading = false;
}

export async function keepFresh() {
  for (;;) {
    const entries = [...shown].map((id) => [id, entryOf(id)]);
    const room = MOST_AT_ONCE - entries.filter(([, entry]) => entry.reading).length;
    const due = entries.filter(([, entry]) => !entry.reading && entry.due <= Date.now()).sort(([, a], [, b]) => a.due - b.due);
    if (!document.hidden && !link.refusal) for (const pair of due.slice(0, Math.max(0, room))) refresh(...pair);
    await pause(due.length ? 30 : 150);
  }
}

let previewsUnderWay = 0;

/** The address of the latest preview. The server draws them only while somebody asks. */
export function previewOf(video) {
  const entry = entryOf(video.id);
  const wanted = !video.shots && ["denoising", "paused"].includes(video.stage) && !hasEnded(video);
  const moment = `${video.stage} ${video.step}`;
  if (wanted && entry.previewed !== moment && !entry.previewing && previewsUnderWay < 2) loadPreview(entry, video, moment);
  return entry.preview?.url;
}

async function loadPreview(entry, video, moment) {
  previewsUnderWay++;
  Object.assign(entry, { previewing: true, previewed: moment });
  const file = await getFile(`videos/${video.id}/content?variant=preview`).catch(() => null);
  if (file) {
    if (entry.preview) URL.revokeObjectURL(entry.preview.url);
    entry.preview = { url: URL.createObjectURL(file) };
  }
  previewsUnderWay--;
  redraw();
  await pause(1500); // Or a new one would come before the last had played.
  entry.previewing = false;
  redraw();
}

/** On this page's own origin, whatever the server's public address is. */
export function fileOf(video, variant) {
  const { search } = new URL(video.data[0].content_url);
  return `/v1/videos/${video.id}/content${search}${variant ? `&variant=${encodeURIComponent(variant)}` : ""}`;
}

export const promptOf = (video) => video.original_prompt ?? video.prompt;
export const secondsOf = (video) => video.num_frames / video.fps;

const STAGES = { queued: "Waiting", preparing: "Preparing", denoising: "Rendering", decoding: "Decoding", finalizing: "Finishing" };

/** What a job or a shot is doing, in a few words. */
export function stateOf(job) {
  if (job.status === "completed") return "Done";
  if (job.status === "failed") return job.error?.code === "cancelled" ? "Cancelled" : "Failed";
  if (job.stage === "paused") return `Paused at step ${job.step} of ${job.total_steps}`;
  if (isPostponed(job)) return "Waiting for the budget";
  if (job.queue_position) return `Number ${job.queue_position} in line`;
  return job.stage === "queued" ? STAGES.queued : `${STAGES[job.stage] ?? STAGES.finalizing}, ${job.progress}%`;
}

/** The API counts a sequence's shots from 0, and the page from 1. */
export const countingFromOne = (message) =>
  message
    .replace(/; shots\[\d+\]\.error says why/, "")
    .replace(/^shots?[ [](\d+)\]?/i, (_, index) => `Shot ${Number(index) + 1}`);

export const timeLeft = (job) => (job.eta_seconds == null ? null : `about ${duration(Math.ceil(job.eta_seconds))} left`);
