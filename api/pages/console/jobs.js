import { bulkActions } from "./bulk.js";
import { changed, empty, heading, pager, table, tenantName, toneOf } from "./dom.js";
import { h } from "./elements.js";
import { count, duration, moment } from "./formats.js";
import { choiceFilter, filters, textFilter } from "./filters.js";
import { thumbnail } from "./pictures.js";
import { ENDINGS, PRIORITIES, profileColumn, progress, summary } from "./rows.js";
import { checkbox, toolbar, track } from "./selection.js";
import { get } from "./server.js";

const PAGE = 50;
const STATES = ["running", "waiting", "paused", "shooting", "finishing", ...ENDINGS];

/** A search of many jobs comes in parts, each of which may be short. A job that moves on meanwhile may be in two. */
async function search(route) {
  const jobs = new Map();
  let next = route.query.after ?? "";
  do {
    const part = await get("jobs", { ...route.query, after: next, limit: PAGE - jobs.size });
    for (const job of part.data) jobs.set(job.id, job);
    next = part.next;
  } while (next && jobs.size < PAGE && route.wanted());
  return { jobs: [...jobs.values()], next };
}

export const load = (route) => Promise.all([search(route), get("jobs/counts")]);

function stateFilters({ states }, route) {
  const link = (state, number) => h(`a.${number ? toneOf(state) : "none"}`,
    { href: changed(route, { state, after: "" }), "aria-current": state === (route.query.state ?? "") && "true" },
    h("span", state || "all"), " ", h("strong", count(number)));
  return h("div.counts", { role: "group", "aria-label": "Jobs by state" },
    link("", STATES.reduce((sum, state) => sum + states[state], 0)), STATES.map((state) => link(state, states[state])));
}

function note({ exact }, { state, after, ...others }) {
  if (!exact) return "Every tenant's. Jobs from before the upgrade are still being counted";
  return Object.keys(others).length ? "The counts are of all stored jobs, whatever the filters" : "Every tenant's, as they are stored now";
}

export function render([{ jobs, next }, counts], route, { now, profiles, role }) {
  const filtered = Object.keys(route.query).length > 0;
  const readOnly = role === "read-only";
  track(jobs, route);
  return [
    heading("Jobs", note(counts, route.query)),
    stateFilters(counts, route),
    filters(route,
      textFilter(route, "q", "Search prompts, ids, metadata and errors"),
      textFilter(route, "tenant", "Tenant"),
      choiceFilter(route, "priority", PRIORITIES),
      profiles.length > 1 && choiceFilter(route, "profile", profiles)),
    h("section.card.jobs", !readOnly && toolbar(bulkActions()), table(jobs, {
      ...(!readOnly && { "Selected.pick": checkbox, "Picture.picture": thumbnail }),
      "Job.wide": summary,
      "State.bare": progress,
      "Tenant.tenant.bare": tenantName,
      ...profileColumn(profiles),
      Priority: ({ priority }) => h(priority === "normal" ? "span.usual" : "span", priority),
      "Place.number": (job) => job.queue_position,
      "ETA.number": (job) => duration(job.eta_seconds),
      "Accepted.number.minor": (job) => moment(1000 * job.created_at),
      "Age.number": (job) => duration(Math.floor((job.completed_at ?? now / 1000) - job.created_at)),
    }, filtered ? empty("No job matches", "Try fewer filters.") : empty("No jobs yet", "They appear here as soon as they are accepted.")),
    pager(route, next)),
  ];
}
