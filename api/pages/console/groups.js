import { badge, button, card, empty, facts, heading, jobLink, meter, table } from "./dom.js";
import { h, keyed } from "./elements.js";
import { bytes, count, duration, moment } from "./formats.js";
import { filters, textFilter } from "./filters.js";
import { act, get } from "./server.js";

const MOST_CARDS = 24;

export async function load() {
  const [groups, hosts] = await Promise.all([get("groups"), get("hosts")]);
  const drained = new Set(hosts.data.filter((host) => host.drained_at).map((host) => host.name));
  return { data: groups.data.map((group) => ({ ...group, hostDrained: drained.has(group.host) })) };
}

function actions(group) {
  const action = (label, verb, done, warning) =>
    button(label, () => act(`groups/${group.id}/${verb}`, `${group.id} ${done}.`, { warning }), warning ? "danger" : "plain");
  if (["lost", "stopping"].includes(group.state)) return [];
  return [
    group.state === "quarantined" && action("Lift quarantine", "unquarantine", "is out of quarantine"),
    group.state === "mismatched" && action("Roll out its weights", "roll-out", "takes jobs with its weights",
      [`Serve ${group.profile} with ${group.model.weights}?`, "Groups that have the present weights go on until they are stopped.", "Roll out"]),
    !group.hostDrained && (group.drained ? action("Resume", "resume", "takes jobs again") : action("Drain", "drain", "takes no more jobs")),
    group.model && action("Restart", "restart", "is restarting",
      [`Restart ${group.id}?`, "Its ranks load the model again. A job on it goes on from its last resume point, at no charge.", "Restart group"]),
  ];
}

function summary({ lease, model, ...group }) {
  return facts({
    Host: [h("a", { href: "#/hosts" }, group.host), group.hostDrained && ", which is drained as a whole"],
    Model: [group.profile, model ? `, up to ${count(model.max_rows)} rows` : ", not loaded", model?.synthetic && " (synthetic)"],
    "Reloading for": group.reloading_for,
    "Can load": group.profiles.length > 1 ? group.profiles.join(", ") : null,
    Weights: model && [model.weights && `${model.weights}, ${model.precision}, `, h("span.mono", model.fingerprint)],
    Lease: lease ? [jobLink(group.job_id), `, attempt ${lease.attempt}, ${duration(lease.expires_in_seconds)} left`] : "None",
    Step: lease && h("span.progress", meter(lease.step / lease.steps), `${lease.step} of ${lease.steps}, ${lease.stage}`),
    Quarantine: group.quarantine_seconds ? `${duration(group.quarantine_seconds)} left` : null,
    Restarts: group.restarts,
  });
}

const gpuMemory = ({ gpu_used, gpu_total }) =>
  gpu_total ? h("span.progress", meter(gpu_used / gpu_total), `${bytes(gpu_used)} of ${bytes(gpu_total)}`) : null;

const groupCard = (group) => keyed(group.id, card([h("span.mono", group.id), badge(group.state)], actions(group),
  h("div", Boolean(group.detail) && h("div.alert.bad", group.detail)),
  h("div.halves", summary(group), table(group.ranks, {
    Rank: (rank) => group.ranks.indexOf(rank),
    Device: (rank) => [rank.device, " ", rank.gpu],
    Process: (rank) => rank.pid,
    "Host memory.number": (rank) => bytes(rank.memory.resident),
    "GPU memory.number": (rank) => gpuMemory(rank.memory),
  }, empty("No rank is ready"))),
  group.last_restarts.length > 0 && table([...group.last_restarts].reverse(), {
    Restarted: (restart) => moment(restart.at),
    "Cause.wrap": ({ cause }) => [h("span.error", cause.code), " ", cause.message],
  })));

const isWell = (group) => ["ready", "busy"].includes(group.state);

/** Of a large fleet it shows those that need a look, and the filter finds any other. */
function cards(groups, wanted) {
  const matches = groups.filter(({ id, profile, state }) => `${id} ${profile} ${state}`.toLowerCase().includes(wanted.toLowerCase()));
  if (matches.length === 0) return h("div.card", empty("No group matches"));
  if (matches.length <= MOST_CARDS) return matches.map(groupCard);
  return [
    matches.sort((a, b) => isWell(a) - isWell(b)).slice(0, MOST_CARDS).map(groupCard),
    h("div.card", empty(`And ${count(matches.length - MOST_CARDS)} more`, "Groups that take no jobs come first. Filter to find another.")),
  ];
}

export const render = ({ data }, route) => [
  heading("Groups", "Each renders one job at a time, on all of its GPUs"),
  h("div", (data.length > MOST_CARDS || Boolean(route.query.q)) && filters(route, textFilter(route, "q", "Filter by host, profile or state"))),
  data.length ? cards(data, route.query.q ?? "") : h("div.card", empty("No groups", "Start some with ", h("code", "backlot worker"), ".")),
];
