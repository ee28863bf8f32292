import { badge, button, card, empty, facts, heading, table } from "./dom.js";
import { h, keyed } from "./elements.js";
import { duration, moment } from "./formats.js";
import { posterPath, preview } from "./pictures.js";
import { canRetry, ENDINGS, hasEnded, PRIORITIES, progress, prompt } from "./rows.js";
import { act, get } from "./server.js";

export const load = (route) => get(`jobs/${route.id}`, { watch: true });

const HELD_SPANS = { paused: ["Paused", "warn"], claimed: ["Making its files", "good"] };

const isOnGpu = (job) => job.history.findLast(({ type }) => type === "granted" || type === "left_gpu")?.type === "granted";
const isRecording = (job) => job.history.some(({ type }) => type === "recorded");

/** Each event but a resume point or a change of priority ends one span of the job's life, and may begin the next. */
function spans(job, now) {
  const events = job.history.filter(({ type }) => type !== "checkpointed" && type !== "reprioritised");
  return events.flatMap((event, index) => {
    if (ENDINGS.includes(event.type)) return [];
    const next = events[index + 1];
    const span = { from: event.at, to: Math.max(event.at, next?.at ?? now) };
    const attempt = `Attempt ${event.attempt}`;
    if (event.type === "left_gpu") return next && !["succeeded", "rendered"].includes(next.type) ? [] : [{ ...span, name: `${attempt}: finalizing`, tone: "good" }];
    const [name, tone] = HELD_SPANS[event.type] ?? [job.shots && index === 0 ? "Its shots" : "Waiting", "plain"];
    if (event.type !== "granted") return [{ ...span, name, tone }];

    const outcome = events.slice(index + 1).find(({ type }) => type !== "left_gpu");
    if (outcome?.error) return [{ ...span, name: `${attempt}: ${outcome.error.code}`, tone: outcome.type === "handed_back" ? "warn" : "bad" }];
    const decoded = job.stage_seconds.decode && outcome?.type !== "paused";
    if (!decoded) return [{ ...span, name: `${attempt}: ${next ? "denoising" : job.stage}`, tone: "live" }];
    const decodeFrom = Math.max(span.from, span.to - 1000 * job.stage_seconds.decode);
    return [
      { ...span, to: decodeFrom, name: `${attempt}: denoising`, tone: "live" },
      { ...span, from: decodeFrom, name: `${attempt}: decoding`, tone: "session" },
    ];
  });
}

function timeline(job, now) {
  const all = spans(job, now);
  const percent = (ms) => `${(100 * ms) / Math.max(1, all.at(-1).to - all[0].from)}%`;
  return h("div.timeline", all.map(({ from, to, name, tone }) => [
    h("span", name),
    h("span.track", h(`span.${tone}`, { style: `margin-left: ${percent(from - all[0].from)}; width: ${percent(to - from)}` })),
    h("span.number", duration((to - from) / 1000)),
  ]));
}

function actions(job) {
  const path = `jobs/${job.id}`;
  const retry = async () => {
    const fresh = await act(`${path}/retry`, "This is the retry: a new job with the same request.");
    if (fresh) location.hash = `#/jobs/${fresh.id}`;
  };
  const onchange = ({ target }) => act(`${path}/priority`, `Its priority is ${target.value}.`, { body: { priority: target.value } });
  const effect = job.session ? "so does its live session" : `${job.tenant} sees it fail as cancelled`;
  const warning = ["Cancel this job?", `It ends at once, and ${effect}.`, "Cancel job"];
  if (hasEnded(job)) return canRetry(job) && button("Retry", retry, "primary");
  return [
    job.state === "waiting" && h("select", { "aria-label": "Priority", onchange },
      PRIORITIES.map((value) => h("option", { value, selected: value === job.priority }, `${value} priority`))),
    button("Cancel", () => act(`${path}/cancel`, "The job is cancelled.", { warning }), "danger"),
  ];
}

function whyNoVideo({ state }) {
  if (state === "succeeded") return "A read-only key cannot play it.";
  return ENDINGS.includes(state) ? "The job ended without one." : "It plays here once the job has succeeded.";
}

function screen(job) {
  const video = { "data-src": job.video_path, poster: posterPath(job), "aria-label": "The video", controls: true, muted: true, autoplay: true, loop: true, playsinline: true };
  if (job.video_path) return h("video", video);
  return job.preview ? h("figure", preview(job), h("figcaption", `A preview, after step ${job.preview.step}`)) : empty("No video", whyNoVideo(job));
}

const takeLinks = ({ id, takes }) => h("span.choice", takes.map((take, index) =>
  h("a", { href: `#/jobs/${take}`, "aria-label": `Take ${index + 1} of ${takes.length}`, "aria-current": take === id && "true" }, index + 1)));

/** An older job has only the fingerprint. */
const provenance = ({ weights, fingerprint, precision, adapters, speedups, version }) => facts({
  Weights: weights,
  Fingerprint: h("span.mono", fingerprint),
  Precision: precision,
  Adapters: adapters && (adapters.length === 0 ? "None" : adapters.map(({ name, strength, sha256 }) =>
    h("div", h("bdi", name), ` at ${strength}, `, h("span.mono", { title: sha256 }, sha256.slice(0, 12))))),
  Speedups: speedups && (speedups.join(", ") || "None"),
  Version: version,
});

const prose = (title, text) => keyed(title, card(title, null, h("p.prose", { tabindex: 0 }, text)));

export function render(job, _route, { now }) {
  return [
    heading(h("span.mono", job.id), [progress(job), ` Accepted ${moment(job.history[0]?.at ?? now)} for ${job.tenant}`], actions(job)),
    h("div",
      job.waiting_because && h("div.alert.live", h("strong", "Why it waits:"), " ", job.waiting_because),
      job.error && h("div.alert.bad", h("strong", job.error.code), " ", job.error.message)),
    h("div.thirds.job",
      h("div",
        prose("Prompt", prompt(job)),
        job.original_prompt && prose("Prompt as it was sent", h("bdi", job.original_prompt)),
        job.shots && card("Shots", null, table(job.shots, {
          Shot: (shot) => h("a", { href: `#/jobs/${shot.video_id}` }, String(job.shots.indexOf(shot))),
          "Status.bare": (shot) => badge(shot.status),
          Join: (shot) => shot.join,
          "Seed.number": (shot) => shot.seed,
          "Seconds.number": (shot) => shot.seconds,
          "Prompt.wide": (shot) => shot.error?.message ?? shot.prompt,
        })),
        job.provenance && keyed("provenance", card("Provenance", null, provenance(job.provenance))),
        card("Timeline", null, !isRecording(job) && timeline(job, now), table(job.history, {
          "Time.bare": (event) => moment(event.at),
          "Event.bare": (event) => badge(event.type),
          Group: (event) => event.group || null,
          "Step.number": (event) => (event.type === "checkpointed" ? event.step : null),
          "Detail.wrap": (event) => event.error?.message ?? event.note,
        })),
        h("details.card", h("summary", "The request, as stored"), h("pre", { tabindex: 0 }, JSON.stringify(job.request, null, 2)))),
      h("div",
        h("section.card", screen(job)),
        card("Details", null, facts({
          Position: job.queue_position,
          ETA: job.eta_seconds == null ? null : duration(job.eta_seconds),
          Profile: job.profile,
          Clip: `${job.size}, ${job.num_frames} frames, ${job.task}`,
          Seed: job.seed,
          Take: job.takes.length > 1 ? takeLinks(job) : null,
          Steps: job.shots ? null : job.total_steps + (job.stage_seconds.step ? `, ${duration(job.stage_seconds.step)} a whole run` : ""),
          Priority: job.priority,
          Attempts: job.attempts,
          "GPU-seconds": job.gpu_seconds.toLocaleString("en", { maximumFractionDigits: 1 }) + (isOnGpu(job) ? ", before this attempt" : ""),
          Session: job.session && h("a", { href: `#/jobs?q=${job.session}` }, job.session),
          Sequence: job.sequence_id && h("a", { href: `#/jobs/${job.sequence_id}` }, job.sequence_id),
          Batch: job.batch_id && h("a", { href: `#/jobs?q=${job.batch_id}` }, job.batch_id),
          Key: job.key,
          "Request id": job.request_id,
        })))),
  ];
}
