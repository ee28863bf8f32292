// Actions on the selected jobs. Each job has a call of its own, and so a line in the audit log and its own outcome.

import { ask, jobLink, table, toast } from "./dom.js";
import { h } from "./elements.js";
import { count } from "./formats.js";
import { canRetry, hasEnded, PRIORITIES } from "./rows.js";
import { selected, tick } from "./selection.js";
import { get, post, refresh } from "./server.js";

// A sequence goes before its shots, which would fail it, and a waiting job before the one whose group it would get.
const CANCELLING_ORDER = ["shooting", "paused", "waiting", "running", "finishing"];

const jobsText = (number) => `${count(number)} ${number === 1 ? "job" : "jobs"}`;
const oldestFirst = (a, b) => (a.id < b.id ? -1 : 1);

async function cancel(job) {
  try {
    await post(`jobs/${job.id}/cancel`);
  } catch (error) {
    // As a shot is, once its sequence has been.
    if (error.code !== "wrong_state" || (await get(`jobs/${job.id}`)).state !== "cancelled") throw error;
  }
}

const ACTIONS = [
  {
    label: "Cancel",
    kind: "danger",
    order: (a, b) => CANCELLING_ORDER.indexOf(a.state) - CANCELLING_ORDER.indexOf(b.state),
    suits: (job) => !hasEnded(job),
    rule: "Only a job that has not ended can be cancelled.",
    verb: (jobs) => `Cancel ${jobs}`,
    body: (jobs) => h("p", "Each ends at once, and its tenant sees it fail as cancelled.",
      jobs.some((job) => job.sequence_id || job.session) && " A shot's sequence ends with it, and so does a segment's live session."),
    past: "Cancelled",
    carryOut: cancel,
  },
  {
    label: "Retry",
    suits: canRetry,
    rule: "Only a failed or cancelled job can be retried, and not a shot or a live segment.",
    verb: (jobs) => `Retry ${jobs}`,
    body: () => h("p", "Each becomes a new job with the same request. The old one stays as it is."),
    past: "Retried",
    carryOut: (job) => post(`jobs/${job.id}/retry`),
  },
  {
    label: "Priority",
    suits: (job) => job.state === "waiting",
    rule: "Only a waiting job's priority can be changed.",
    verb: (jobs) => `Change the priority of ${jobs}`,
    body: () => h("label", "New priority", h("select", { name: "priority" }, PRIORITIES.map((value) => h("option", value)))),
    past: "Changed the priority of",
    carryOut: (job, values) => post(`jobs/${job.id}/priority`, values),
  },
];

/** Resolves to the jobs that were not changed, as {id, reason}. They stay selected. */
async function carryOutAll(action, jobs, values) {
  const failures = [];
  let outage = false;
  for (const [index, job] of jobs.entries()) {
    if (outage) {
      failures.push({ id: job.id, reason: "Not tried, since the server had stopped answering." });
      continue;
    }
    toast(`Working on ${index + 1} of ${jobsText(jobs.length)}…`);
    try {
      await action.carryOut(job, values);
      tick([job], false);
    } catch (error) {
      outage = error.code === "unreachable";
      failures.push({ id: job.id, reason: outage ? `No answer came, so it may have been changed. ${error.message}` : error.message });
    }
  }
  return failures;
}

let busy = false;

async function run(action) {
  const jobs = selected().filter(action.suits).sort(action.order ?? oldestFirst);
  if (busy) return;
  if (jobs.length === 0) return toast(action.rule);
  const others = selected().length - jobs.length;
  const verb = action.verb(jobsText(jobs.length));
  const leftOut = others > 0 && h("p", `This leaves out ${count(others)} of the ${count(selected().length)} selected. ${action.rule}`);
  const values = await ask(`${verb}?`, [action.body(jobs), leftOut], verb, action.kind);
  if (!values) return;

  busy = true;
  const failures = await carryOutAll(action, jobs, values);
  busy = false;
  refresh();
  const done = jobs.length - failures.length;
  toast(`${action.past} ${jobsText(done)}.`);
  if (failures.length === 0) return;
  ask(`${action.past} ${count(done)} of ${jobsText(jobs.length)}`, [
    h("p", "These are still selected."),
    table(failures, { Job: ({ id }) => jobLink(id), "Why not.wrap": ({ reason }) => reason }),
  ]);
}

/** One that suits no selected job can still be pressed, and then says why. */
export const bulkActions = () => ACTIONS.map((action) =>
  h(`button.${action.kind ?? "plain"}`,
    { type: "button", "aria-disabled": (busy || !selected().some(action.suits)) && "true", onclick: () => run(action) }, action.label));
