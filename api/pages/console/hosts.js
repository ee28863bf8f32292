import { badge, button, heading, jobLink, table } from "./dom.js";
import { h } from "./elements.js";
import { moment } from "./formats.js";
import { act, get } from "./server.js";

const MOST_JOBS = 4;

export const load = () => get("hosts");

function tools({ name, drained_at }) {
  const path = `hosts/${encodeURIComponent(name)}`;
  const warning = [`Drain ${name}?`, "It finishes its jobs and takes no others until it is resumed, whatever restarts.", "Drain host"];
  return drained_at
    ? button("Resume", () => act(`${path}/resume`, `${name} takes jobs again.`))
    : button("Drain", () => act(`${path}/drain`, `${name} takes no more jobs.`, { warning }));
}

const inHand = ({ jobs }) =>
  jobs.length ? [jobs.slice(0, MOST_JOBS).map((id) => [jobLink(id), " "]), jobs.length > MOST_JOBS && `and ${jobs.length - MOST_JOBS} more`] : null;

export const render = ({ data }) => [
  heading("Hosts", "A drained host renders, encodes and uploads nothing, and can be switched off"),
  h("section.card", table(data, {
    "Host.mono.bare": (host) => host.name,
    "State.bare": (host) => [badge(host.state), " ", host.drained_at && !host.present && badge("absent")],
    "Processes.number": (host) => host.processes,
    "Groups.number": (host) => host.groups,
    "Jobs in hand.wide": inHand,
    "Drain ordered.narrow": (host) => host.drained_at && `${moment(1000 * host.drained_at)}, by ${host.drained_by}`,
    ".tools": tools,
  })),
];
