import { badge, card, heading, jobLink, table } from "./dom.js";
import { h, keyed } from "./elements.js";
import { count, duration } from "./formats.js";
import { get, refresh } from "./server.js";

export const load = () => get("actors");

let everyThread = false;

/** A pool's threads have its role. */
function withoutIdleThreads(actors) {
  const roles = new Map(actors.map(({ id, role }) => [id, role]));
  return actors.filter((actor) => actor.state !== "idle" || roles.get(actor.parent) !== actor.role || actors.some(({ parent }) => parent === actor.id));
}

function processCard(process, actors, now) {
  const note = process.state === "silent"
    ? h("span.error", `Silent for ${duration(process.silent_seconds)}: dead, frozen, or cut off from Redis`)
    : `${process.role} on ${process.host}, pid ${process.pid}, up ${duration(now / 1000 - process.started_at)}, ${actors.length} actors`;
  return card([h("span.mono", process.id), badge(process.state)], note, table(everyThread ? actors : withoutIdleThreads(actors), {
    "Role.role.bare": (actor) => h(actor.depth ? "span.child" : "span", { style: `margin-left: ${1.25 * Math.max(0, actor.depth - 1)}em` }, actor.role),
    "State.bare": (actor) => [badge(actor.state), actor.state === "stuck" && ` ${duration(actor.silent_seconds)}`],
    "About.wide": (actor) => [actor.job ? jobLink(actor.job) : h("span.mono", actor.group), " ", actor.detail],
    "Backlog.number": (actor) => count(actor.backlog),
    "Messages.number": (actor) => count(actor.messages),
    "Restarts.number": (actor) => count(actor.restarts),
  }));
}

export function render({ processes, data }, _route, { now }) {
  const onchange = ({ target }) => {
    everyThread = target.checked;
    refresh();
  };
  return [
    heading("Actors", "Each is asked every second. One that does not answer is stuck.",
      h("label.check", h("input", { type: "checkbox", checked: everyThread, onchange }), "Show idle pool threads")),
    processes.map((process) => keyed(process.id, processCard(process, data.filter((actor) => actor.process === process.id), now))),
  ];
}
