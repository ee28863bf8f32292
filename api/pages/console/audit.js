import { empty, heading, jobLink, pager, table } from "./dom.js";
import { h } from "./elements.js";
import { moment } from "./formats.js";
import { get } from "./server.js";

export const load = (route) => get("audit", { after: route.query.after ?? "", limit: 50 });

export const render = ({ data, next }, route) => [
  heading("Audit", "Who did what, here or with backlot admin"),
  h("section.card", table(data, {
    "Time.bare": (entry) => moment(entry.at),
    "By.narrow": (entry) => entry.by,
    "Action.mono.bare": (entry) => entry.action,
    Subject: ({ subject }) => (subject.startsWith("video_") ? jobLink(subject) : subject),
    "Detail.wide": (entry) => entry.detail || null,
    "Request id.mono": (entry) => entry.request_id,
  }, empty("No actions yet", "Each one that an operator takes is kept here.")),
  pager(route, next)),
];
