import { ask, badge, button, count, empty, facts, h, heading, table } from "./dom.js";
import { act, get, hasKey, setKey } from "./server.js";

export const load = () => get("keys");

const LIMITS = { max_queued: "Most jobs waiting", max_running: "Most jobs running", requests_per_minute: "Requests a minute", max_asset_bytes: "Bytes of assets" };

const showSecrets = (key) => ask("Copy this now", [
  h("p", "It is shown only this once."),
  h("div.mono.secrets", facts({ Key: key.key, "Webhook secret": key.webhook_secret })),
]);

async function create() {
  const field = (label, attributes) => h("label", label, h("input", attributes));
  const values = await ask("New key", [
    !hasKey() && h("p", "Once any key exists, the console needs an admin key. So the first is one, and signs you in."),
    h("div.halves",
      field("Tenant", { name: "tenant", value: "default", required: true }),
      field("Name", { name: "name", placeholder: "A note for operators" }),
      field("Weight", { name: "weight", type: "number", value: 1, min: 0.001, max: 1000, step: "any", required: true }),
      h("label", "Highest priority", h("select", { name: "max_priority" }, ["normal", "high", "low"].map((name) => h("option", name)))),
      Object.entries(LIMITS).map(([name, label]) => field(label, { name, type: "number", min: 0, placeholder: "No limit" })),
      field("Webhook URL", { name: "webhook_url", type: "url", placeholder: "None" })),
    hasKey() && h("label.check", h("input", { name: "admin", type: "checkbox" }), "It also opens the console"),
  ], "Create key");
  if (!values) return;
  const numbers = Object.fromEntries(["weight", ...Object.keys(LIMITS)].map((name) => [name, Number(values[name])]));
  const key = await act("keys", "The key is made.", { body: { ...values, ...numbers, admin: "admin" in values || !hasKey() } });
  if (!key) return;
  if (!hasKey()) setKey(key.key);
  showSecrets(key);
}

function tools(key) {
  const rotate = async () => {
    const warning = ["Make a new webhook secret?",
      "The old one signs too for a day. The API key itself stays valid: to replace it, make another and revoke this one.", "New webhook secret"];
    const rotated = await act(`keys/${key.id}/rotate`, "The key has a new webhook secret.", { warning });
    if (rotated) showSecrets(rotated);
  };
  const warning = [`Revoke ${key.id}?`, "It stops working at once, and for good. Its sessions and streams end, and its jobs go on.", "Revoke key"];
  if (key.revoked_at) return "";
  return [button("New webhook secret", rotate), button("Revoke", () => act(`keys/${key.id}/revoke`, "The key is revoked.", { warning }), "danger")];
}

export const render = ({ data, other_gpu_seconds }) => [
  heading("Keys", `Jobs without a stored key have used ${count(other_gpu_seconds)} GPU-seconds`, button("New key", create, "primary")),
  h("section.card", table(data, {
    "Key.mono": (key) => key.id,
    State: (key) => [badge(key.revoked_at ? "revoked" : "active"), " ", key.admin && badge("admin")],
    Tenant: (key) => key.tenant,
    "Name.wide": (key) => key.name,
    "Weight.number": (key) => key.weight,
    "Up to": (key) => key.max_priority,
    "Waiting / running / rpm.number": (key) => Object.keys(LIMITS).map((name) => key[name] || "∞").join(" / "),
    "GPU-seconds.number": (key) => count(key.gpu_seconds),
    ".tools": tools,
  }, empty("No stored keys", "A key gives a tenant its own jobs, limits and share of the GPUs."))),
];
