// How a job is put in few words, in lists and on its own page.

import { badge, jobLink, meter } from "./dom.js";
import { h } from "./elements.js";

export const PRIORITIES = ["high", "normal", "low"];
export const ENDINGS = ["succeeded", "failed", "cancelled"];

export const hasEnded = (job) => ENDINGS.includes(job.state);
export const canRetry = (job) => hasEnded(job) && job.state !== "succeeded" && !job.session && !job.sequence_id;

export const prompt = (job) => [job.session && h("span.badge.session", { title: job.session }, "live session"), h("bdi", job.prompt)];

function part(job) {
  if (job.takes.length > 1) return `take ${job.takes.indexOf(job.id) + 1} of ${job.takes.length}`;
  if (job.shots) return job.shots.length === 1 ? "1 shot" : `${job.shots.length} shots`;
  return job.sequence_id && "a shot";
}

/** Two lines: the prompt, and what tells this job from others that have the same. */
export const summary = (job) => [
  h("div.first-line", prompt(job)),
  h("div.particulars", jobLink(job.id),
    part(job) && h("strong", part(job)),
    h("span", `seed ${job.seed}`),
    job.state === "failed" && h("span.error", job.error.code)),
];

/** Positions are counted within each profile, so rows name theirs if there are several. */
export const profileColumn = (profiles) => (profiles.length > 1 ? { Profile: (row) => row.profile } : {});

export function progress(job) {
  if (job.state !== "running") return badge(job.state);
  return h("span.progress", { title: job.stage }, meter(job.progress / 100), h("span.unseen", "running, "),
    job.stage === "denoising" ? `${job.step}/${job.total_steps}` : job.stage);
}
