import { ask, badge, button, empty, facts, heading, table, tenantName } from "./dom.js";
import { h } from "./elements.js";
import { count, moment } from "./formats.js";
import { act, get, hasKey, isOwnKey, setKey } from "./server.js";

export const load = () => get("keys");

const RATES = { max_queued: "Most jobs waiting", max_running: "Most jobs running", requests_per_minute: "Requests a minute" };
const LIMITS = { ...RATES, max_asset_bytes: "Bytes of assets", monthly_gpu_seconds: "GPU-seconds a month" };
const ROLES = { client: "Client: makes videos", "read-only": "Read-only: only sees the console", admin: "Admin: does everything" };
const PRIORITIES = { normal: "normal", high: "high", low: "low" };
const OVERLAPS = { 0: "At once", 1: "In an hour", 24: "In a day", 168: "In a week" };
const USUAL = { name: "", role: "client", weight: 1, max_priority: "normal", max_asset_bytes: 10 * 2 ** 30 };

const field = (label, attributes) => h("label", label, h("input", attributes));
const choice = (label, name, labels, chosen) =>
  h("label", label, h("select", { name }, Object.entries(labels).map(([value, text]) => h("option", { value, selected: value === chosen }, text))));

const showSecrets = (key) => ask("Copy this now", [
  h("p", "It is shown only this once."),
  h("div.mono.secrets", facts({ Key: key.key, "Webhook secret": key.webhook_secret })),
]);

const settingsForm = (key, ...first) => h("div.halves", first,
  field("Name", { name: "name", value: key.name, placeholder: "A note for operators" }),
  hasKey() && choice("Role", "role", ROLES, key.role),
  field("Weight", { name: "weight", type: "number", value: key.weight, min: 0.001, max: 1000, step: "any", required: true }),
  choice("Highest priority", "max_priority", PRIORITIES, key.max_priority),
  Object.entries(LIMITS).map(([name, label]) => field(label, { name, type: "number", value: key[name] || null, min: 0, placeholder: "No limit" })),
  field("Webhook URL", { name: "webhook_url", type: "url", value: key.webhook_url, placeholder: "None" }));

const settingsIn = (values) =>
  ({ ...values, ...Object.fromEntries(["weight", ...Object.keys(LIMITS)].map((name) => [name, Number(values[name])])) });

async function create() {
  const values = await ask("New key", [
    !hasKey() && h("p", "Once any key exists, the console needs an admin key. So the first is one, and signs you in."),
    settingsForm(USUAL, field("Tenant", { name: "tenant", value: "default", required: true })),
  ], "Create key");
  const key = values && (await act("keys", "The key is made.", { body: { role: "admin", ...settingsIn(values) } }));
  if (!key) return;
  if (!hasKey()) setKey(key.key);
  showSecrets(key);
}

/** Sends only what was changed, so that it undoes nobody else's edit. */
async function edit(key) {
  const values = await ask(`Edit ${key.id}`, [h("p", "A new weight or limit holds for its waiting jobs too."), settingsForm(key)], "Save");
  const changes = Object.entries(values ? settingsIn(values) : {}).filter(([name, value]) => value !== (key[name] ?? ""));
  if (changes.length) act(`keys/${key.id}/edit`, "The key is changed.", { body: Object.fromEntries(changes) });
}

async function rotate(key) {
  const values = await ask(`Rotate ${key.id}`, [
    h("p", "It keeps its id, its limits, its jobs and its assets. Sessions, streams and links end with the old API key. An old webhook secret signs too for a day."),
    h("div.halves",
      choice("Replace", "verb", { "rotate-key": "The API key", rotate: "The webhook secret" }),
      choice("An old API key stops working", "overlap_hours", OVERLAPS)),
  ], "Rotate secret", "danger");
  if (!values) return;
  const body = values.verb === "rotate" ? {} : { overlap_hours: Number(values.overlap_hours) };
  const rotated = await act(`keys/${key.id}/${values.verb}`, "The key has a new secret.", { body });
  if (!rotated) return;
  if (rotated.key && isOwnKey(key.id)) setKey(rotated.key);
  showSecrets(rotated);
}

function tools(key) {
  const warning = [`Revoke ${key.id}?`, "It stops working at once, and for good. Its sessions, streams and links end, and its jobs go on.", "Revoke key"];
  if (key.revoked_at) return "";
  return [
    button("Edit", () => edit(key)),
    button("Rotate", () => rotate(key)),
    button("Revoke", () => act(`keys/${key.id}/revoke`, "The key is revoked.", { warning }), "danger"),
  ];
}

const state = (key) => [
  key.old_key_expires_at
    ? h("span.badge.warn", { title: `The old key works until ${moment(1000 * key.old_key_expires_at)}` }, "rotating")
    : badge(key.revoked_at ? "revoked" : "active"),
  " ", key.role !== "client" && badge(key.role),
];

export const render = ({ data, other_gpu_seconds }) => [
  heading("Keys", `Jobs without a stored key have used ${count(other_gpu_seconds)} GPU-seconds`, button("New key", create, "primary")),
  h("section.card", table(data, {
    "Key.mono.bare": (key) => key.id,
    "State.bare": state,
    "Tenant.tenant": tenantName,
    "Name.wide": (key) => key.name,
    "Weight.number": (key) => key.weight,
    "Up to": (key) => key.max_priority,
    "Waiting / running / rpm.number": (key) => Object.keys(RATES).map((name) => key[name] || "∞").join(" / "),
    "GPU-seconds.number": (key) => count(key.gpu_seconds),
    "This month.number": (key) => count(key.gpu_seconds_this_month) + (key.monthly_gpu_seconds ? ` of ${count(key.monthly_gpu_seconds)}` : ""),
    ".tools": tools,
  }, empty("No stored keys", "A key gives a tenant its own jobs, limits and share of the GPUs."))),
];
