import { ask, badge, button, empty, heading, jobLink, pager, table, tenantName } from "./dom.js";
import { h } from "./elements.js";
import { moment } from "./formats.js";
import { act, get } from "./server.js";

const PAGE = 50;

export const load = (route) => get("webhooks", { after: route.query.after ?? "", limit: PAGE });

const outcome = (delivery) => delivery && (delivery.error ?? `HTTP ${delivery.status}`);

const showLog = (webhook) => ask("Delivery log", [
  h("p.mono", webhook.url),
  table(webhook.deliveries, {
    Time: (delivery) => moment(1000 * delivery.at),
    "Reply.wrap": outcome,
    "Took.number": (delivery) => `${delivery.milliseconds} ms`,
  }, empty("Not tried yet")),
]);

export const render = ({ data, next }, route) => [
  heading("Webhooks", "One for each job that asked to be announced"),
  h("section.card", table(data, {
    Job: (webhook) => jobLink(webhook.job_id),
    "State.bare": (webhook) => badge(webhook.state),
    "Tenant.tenant": tenantName,
    "URL.wide": (webhook) => webhook.url,
    "Last reply.narrow": (webhook) => outcome(webhook.deliveries.at(-1)),
    "Tries.number": (webhook) => webhook.deliveries.length,
    "Next try.number": (webhook) => webhook.next_try_at && moment(1000 * webhook.next_try_at),
    ".tools": (webhook) => [
      button("Log", () => showLog(webhook), "plain.looks"),
      button("Replay", () => act(`webhooks/${webhook.id}/replay`, "It is being sent again.")),
    ],
  }, empty("No webhooks", "A job's end is announced if its request or its key has a ", h("code", "webhook_url"), ".")),
  pager(route, next)),
];
