// Calls to /admin/api. The key lasts as long as the tab.

import { ask, h, toast } from "./dom.js";

const KEY = "backlot-admin-key";
const PATIENCE_MS = 20_000;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const isOwnKey = (id) => sessionStorage.getItem(KEY)?.startsWith(id.replace("key_", "blk_"));
export const refresh = () => dispatchEvent(new Event("refresh"));

export function setKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
  refresh();
}

/** A seed has more digits than a JavaScript number. */
const keepSeeds = (name, value, context) => (name === "seed" && !Number.isSafeInteger(value) ? context?.source ?? value : value);

async function call(path, options) {
  const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
  let reply, answer;
  try {
    reply = await fetch(`/admin/api/${path}`, { headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    answer = JSON.parse(await reply.text(), keepSeeds);
  } catch {
    throw Object.assign(new Error("Check that backlot serve is running."), { code: "unreachable" });
  }
  if (reply.ok) return answer;
  throw Object.assign(new Error(answer.message), { status: reply.status, code: answer.error?.code });
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);

/** Resolves to the answer, or to null once the operator has been told why not. `warning` is [question, detail, verb]. */
export async function act(path, done, { body = {}, warning } = {}) {
  if (warning && !(await ask(warning[0], h("p", warning[1]), warning[2], "danger"))) return null;
  try {
    const answer = await call(path, { method: "POST", body: JSON.stringify(body) });
    toast(done);
    return answer;
  } catch (error) {
    toast(error.message, "bad");
    return null;
  } finally {
    refresh();
  }
}
