// Calls to /admin/api. The key lasts as long as the tab.

import { ask, toast } from "./dom.js";
import { h } from "./elements.js";
import { parseReply } from "./formats.js";

const KEY = "backlot-admin-key";
const PATIENCE_MS = 20_000;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const isOwnKey = (id) => sessionStorage.getItem(KEY)?.startsWith(id.replace("key_", "blk_"));
export const refresh = () => dispatchEvent(new Event("refresh"));
/** Renders the view again from the data that it has. */
export const redraw = () => dispatchEvent(new Event("redraw"));

export function setKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
  refresh();
}

function send(path, options) {
  const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
  return fetch(`/admin/api/${path}`, { headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS), ...options });
}

async function call(path, options) {
  let reply, answer;
  try {
    reply = await send(path, options);
    answer = parseReply(await reply.text());
  } catch {
    throw Object.assign(new Error("Check that backlot serve is running."), { code: "unreachable" });
  }
  if (reply.ok) return answer;
  throw Object.assign(new Error(answer.message), { status: reply.status, code: answer.error?.code });
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) });

/** Resolves to a bitmap, or to null if there is none to be had. */
export const picture = (path) => send(path).then((reply) => reply.blob()).then(createImageBitmap).catch(() => null);

/** Resolves to the answer, or to null once the operator has been told why not. `warning` is [question, detail, verb]. */
export async function act(path, done, { body = {}, warning } = {}) {
  if (warning && !(await ask(warning[0], h("p", warning[1]), warning[2], "danger"))) return null;
  try {
    const answer = await post(path, body);
    toast(done);
    return answer;
  } catch (error) {
    toast(error.message, "bad");
    return null;
  } finally {
    refresh();
  }
}
