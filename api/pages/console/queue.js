import { chart } from "./chart.js";
import { badge, button, card, changed, empty, heading, table, tenantName } from "./dom.js";
import { h } from "./elements.js";
import { count, duration } from "./formats.js";
import { profileColumn, progress, summary } from "./rows.js";
import { act, get } from "./server.js";

const RANGES = ["15m", "2h", "24h"];
const MOST_BACKLOGS = 20;
const TIME_STEPS = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

const rangeOf = (route) => route.query.range ?? RANGES[0];

export const load = (route) => Promise.all([get("queue", { limit: 25 }), get("trend", { range: rangeOf(route) })]);

const figure = (name, value, note) => h("div.card.figure", h("h2", name), h("strong", value), h("p", note));

function figures(queue, periods, range) {
  const total = (field) => periods.reduce((sum, period) => sum + period[field], 0);
  const waiting = (priority) => queue.backlogs.reduce((sum, one) => sum + (one.priority === priority ? one.waiting : 0), 0);
  const [oldest] = [...queue.backlogs].sort((a, b) => b.longest_wait_seconds - a.longest_wait_seconds);
  return h("div.figures",
    figure("Waiting", count(queue.waiting), ["high", "normal", "low"].map((name) => `${count(waiting(name))} ${name}`).join(" · ")),
    figure("Running", count(queue.running), `${queue.serving_groups} of ${queue.groups} groups serving`),
    figure("Longest wait", duration(oldest?.longest_wait_seconds), oldest ? `${oldest.tenant}, ${oldest.priority} priority` : "No job is waiting"),
    figure(`Finished in ${range}`, count(total("succeeded")), `${count(total("failed"))} failed · ${count(total("cancelled"))} cancelled`));
}

function charts(trend, route) {
  const ranges = h("div.choice", RANGES.map((range) =>
    h("a", { href: changed(route, { range }), "aria-current": range === rangeOf(route) && "true" }, range)));
  return h("div.halves",
    card(["Throughput", h("small", `jobs in ${duration(trend.period_seconds)}`)], null, chart(trend.data, [
      { field: "succeeded", label: "Succeeded", tone: "good", bar: true },
      { field: "failed", label: "Failed", tone: "bad", bar: true },
      { field: "accepted", label: "Accepted", tone: "plain" },
    ], { format: count, idle: "No jobs in this time" })),
    card(["Latency", h("small", "mean, from acceptance")], ranges, chart(trend.data, [
      { field: "mean_latency_seconds", label: "To the video", tone: "live" },
      { field: "mean_wait_seconds", label: "To the first lease", tone: "warn" },
    ], { format: duration, steps: TIME_STEPS, idle: "No job has started in this time" })));
}

export function render([queue, trend], route) {
  const toggle = queue.paused
    ? button("Resume queue", () => act("queue/resume", "The queue is running."), "primary")
    : button("Pause queue", () => act("queue/pause", "The queue is paused."));
  const hidden = queue.backlogs.length - MOST_BACKLOGS;
  const jobsOf = ({ tenant, priority, profile }) =>
    `#/jobs?${new URLSearchParams({ state: "waiting", tenant, priority, ...(queue.profiles.length > 1 && { profile }) })}`;
  return [
    heading("Queue", queue.scheduler ? `Scheduled by ${queue.scheduler}` : "No scheduler", toggle),
    figures(queue, trend.data, rangeOf(route)),
    charts(trend, route),
    h("div.thirds",
      card("Running, and next in turn", h("a", { href: "#/jobs?state=waiting" }, "All waiting"), table(queue.data, {
        "Job.wide": summary,
        "State.bare": progress,
        "Tenant.tenant.bare": tenantName,
        ...profileColumn(queue.profiles),
        "Place.number": (job) => job.queue_position,
        "ETA.number": (job) => duration(job.eta_seconds),
      }, empty("The queue is empty", "Jobs arrive by ", h("code", "POST /v1/videos"), " or ", h("code", "backlot generate"), "."))),
      card("By priority and tenant", hidden > 0 && `and ${count(hidden)} more`, table(queue.backlogs.slice(0, MOST_BACKLOGS), {
        "Priority.bare": (one) => badge(one.priority),
        "Tenant.wide.short": (one) => h("a", { href: jobsOf(one) }, one.tenant),
        ...profileColumn(queue.profiles),
        "Jobs.number": (one) => count(one.waiting),
        "Wait.number": (one) => duration(one.longest_wait_seconds),
      }, empty("No one is waiting")))),
  ];
}
