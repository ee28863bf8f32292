import { badge, button, card, count, duration, empty, facts, h, heading, moment, table } from "./dom.js";
import { PRIORITIES, progress, prompt } from "./jobs.js";
import { act, get } from "./server.js";

export const load = (route) => get(`jobs/${route.id}`);

const ENDINGS = ["succeeded", "failed", "cancelled"];

const HELD_SPANS = { paused: ["Paused", "warn"], claimed: ["Making its files", "good"] };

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
  if (ENDINGS.includes(job.state)) return job.state !== "succeeded" && !job.session && !job.sequence_id && button("Retry", retry, "primary");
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

export function render(job, route, { now }) {
  const video = { "data-src": job.video_path, controls: true, autoplay: true, loop: true, playsinline: true };
  const player = job.video_path && h("video", video);
  return [
    heading(h("span.mono", job.id), [progress(job), ` Accepted ${moment(job.history[0]?.at ?? now)} for ${job.tenant}`], actions(job)),
    h("div",
      job.waiting_because && h("div.alert.live", h("strong", "Why it waits:"), " ", job.waiting_because),
      job.error && h("div.alert.bad", h("strong", job.error.code), " ", job.error.message)),
    h("div.thirds",
      h("div",
        card("Prompt", null, h("p.prose", prompt(job))),
        job.shots && card("Shots", null, table(job.shots, {
          Shot: (shot) => h("a", { href: `#/jobs/${shot.video_id}` }, String(job.shots.indexOf(shot))),
          Status: (shot) => badge(shot.status),
          Join: (shot) => shot.join,
          "Seconds.number": (shot) => shot.seconds,
          "Prompt.wide": (shot) => shot.error?.message ?? shot.prompt,
        })),
        card("Timeline", null, !isRecording(job) && timeline(job, now), table(job.history, {
          Time: (event) => moment(event.at),
          Event: (event) => badge(event.type),
          Group: (event) => event.group || null,
          "Step.number": (event) => (event.type === "checkpointed" ? event.step : null),
          "Detail.wrap": (event) => event.error?.message ?? event.note,
        })),
        h("details.card", h("summary", "The request, as stored"), h("pre", JSON.stringify(job.request, null, 2)))),
      h("div",
        h("section.card", player || empty("No video", whyNoVideo(job))),
        card("Details", null, facts({
          Position: job.queue_position,
          ETA: job.eta_seconds == null ? null : duration(job.eta_seconds),
          Profile: job.profile,
          Clip: `${job.size}, ${job.num_frames} frames, ${job.task}`,
          Steps: job.shots ? null : job.total_steps + (job.stage_seconds.step ? `, ${duration(job.stage_seconds.step)} a whole run` : ""),
          Priority: job.priority,
          Attempts: job.attempts,
          "GPU-seconds": count(job.gpu_seconds),
          Session: job.session && h("a", { href: `#/jobs?q=${job.session}` }, job.session),
          Sequence: job.sequence_id && h("a", { href: `#/jobs/${job.sequence_id}` }, job.sequence_id),
          Batch: job.batch_id && h("a", { href: `#/jobs?q=${job.batch_id}` }, job.batch_id),
          Key: job.key,
          "Request id": job.request_id,
        })))),
  ];
}
