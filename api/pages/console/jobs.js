import { badge, duration, empty, h, heading, jobLink, meter, moment, pager, table } from "./dom.js";
import { choiceFilter, filters, textFilter } from "./filters.js";
import { get } from "./server.js";

const PAGE = 50;

export const PRIORITIES = ["high", "normal", "low"];

export const prompt = (job) => [job.session && h("span.badge.session", { title: job.session }, "live session"), h("bdi", job.prompt)];

/** Positions are counted within each profile, so rows name theirs if there are several. */
export const profileColumn = (profiles) => (profiles.length > 1 ? { Profile: (row) => row.profile } : {});

export function progress(job) {
  if (job.state !== "running") return badge(job.state);
  return h("span.progress", { title: job.stage }, meter(job.progress / 100),
    job.stage === "denoising" ? `${job.step}/${job.total_steps}` : job.stage);
}

/** A search of many jobs comes in parts, each of which may be short. */
export async function load(route) {
  const found = { data: [], next: route.query.after ?? "" };
  do {
    const part = await get("jobs", { ...route.query, after: found.next, limit: PAGE - found.data.length });
    found.data.push(...part.data);
    found.next = part.next;
  } while (found.next && found.data.length < PAGE && route.wanted());
  return found;
}

export function render(found, route, { now, profiles }) {
  const filtered = Object.keys(route.query).length > 0;
  return [
    heading("Jobs", "Every tenant's"),
    filters(route,
      textFilter(route, "q", "Search prompts, ids, metadata and errors"),
      textFilter(route, "tenant", "Tenant"),
      choiceFilter(route, "state", ["running", "waiting", "paused", "shooting", "finishing", "succeeded", "failed", "cancelled"]),
      choiceFilter(route, "priority", PRIORITIES),
      profiles.length > 1 && choiceFilter(route, "profile", profiles)),
    h("section.card", table(found.data, {
      Job: (job) => jobLink(job.id),
      State: progress,
      "Prompt.wide": (job) => [job.state === "failed" && h("span.error", job.error.code, " "), prompt(job)],
      Tenant: (job) => job.tenant,
      ...profileColumn(profiles),
      Priority: (job) => job.priority,
      "#.number": (job) => job.queue_position,
      "ETA.number": (job) => duration(job.eta_seconds),
      "Accepted.number": (job) => moment(1000 * job.created_at),
      "Age.number": (job) => duration(Math.floor((job.completed_at ?? now / 1000) - job.created_at)),
    }, filtered ? empty("No job matches", "Try fewer filters.") : empty("No jobs yet", "They appear here as soon as they are accepted.")),
    pager(route, found.next)),
  ];
}
