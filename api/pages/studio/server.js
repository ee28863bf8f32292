// Calls to the public API, under the team's key.

import { parseReply } from "./formats.js";
import { memory, pause, randomWord, redraw } from "./page.js";

export const link = {
  key: memory.get("key") ?? "",
  refusal: null, // Why the server wants a key, or another.
  away: false,
};

const authorization = () => (link.key ? { Authorization: `Bearer ${link.key}` } : {});
const failure = (message, facts) => Object.assign(new Error(message), facts);
const unreachable = () => failure("The server cannot be reached.", { passing: true });

function refusalIn(status, text, headers) {
  let error;
  try {
    error = JSON.parse(text).error;
  } catch {
    // A proxy's own page.
  }
  const message = error?.message ?? `The server answered ${status}.`;
  if (status === 401) {
    link.refusal = message;
    redraw();
  }
  const passing = [429, 502, 503, 504].includes(status) && headers("x-should-retry") !== "false";
  return failure(message[0].toUpperCase() + message.slice(1), {
    status, passing, code: error?.code, param: error?.param, seconds: Number(headers("retry-after")),
  });
}

function noteAway(away) {
  if (link.away !== away) redraw();
  link.away = away;
}

async function call(path, { headers, ...options } = {}) {
  let reply;
  try {
    reply = await fetch(`/v1/${path}`, { headers: { ...authorization(), ...headers }, ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    noteAway(true);
    throw unreachable();
  }
  noteAway(false);
  if (reply.ok) return reply;
  throw refusalIn(reply.status, await reply.text(), (name) => reply.headers.get(name));
}

async function json(path, options) {
  const reply = await call(path, { cache: "no-store", ...options });
  return parseReply(await reply.text().catch(() => Promise.reject(unreachable())));
}

export const get = (path, query, signal) => json(query ? `${path}?${new URLSearchParams(query)}` : path, { signal });
export const getFile = async (path, signal) => (await call(path, { signal })).blob();
export const post = (path) => json(path, { method: "POST" });
export const remove = (path) => json(path, { method: "DELETE" });

async function submit({ path, body, key }) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key, Prefer: "respond-async" };
  for (let tries = 1; ; tries++) {
    try {
      return await json(path, { method: "POST", headers, body: JSON.stringify(body) });
    } catch (error) {
      if (error.status === 429 || !(error.passing || error.code === "outcome_unknown") || tries === 5) throw error;
      await pause(1000 * tries);
    }
  }
}

const DOUBLE_CLICK_MS = 700;
const keep = (name, order) => memory.set(name, order, { lasting: false });

/**
 * Makes a job. The order is kept under `name` until its outcome is known, so the same request after a lost answer, a
 * reload or a double click makes no second one.
 */
export async function submitOnce(name, { path, body }) {
  const earlier = memory.get(name);
  const same = earlier?.path === path && JSON.stringify(earlier.body) === JSON.stringify(body) && Date.now() < (earlier.until ?? Infinity);
  const order = { path, body, key: same ? earlier.key : `studio-${[1, 2, 3, 4].map(randomWord).join("-")}` };
  keep(name, { ...order, underWay: true });
  try {
    const video = await submit(order);
    keep(name, { ...order, until: Date.now() + DOUBLE_CLICK_MS });
    return video;
  } catch (error) {
    keep(name, error.status < 500 ? null : order);
    throw error;
  }
}

/** fetch() cannot say how far an upload has come. */
export function upload(file, name, onprogress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/v1/assets?${new URLSearchParams({ name })}`);
    for (const header of Object.entries({ ...authorization(), "Content-Type": "application/octet-stream" })) {
      request.setRequestHeader(...header);
    }
    request.upload.onprogress = ({ loaded, total }) => onprogress(loaded / total);
    request.onerror = () => reject(failure("The upload was cut off. The file may be too large, or the server away."));
    request.onload = () => {
      if (request.status === 200) resolve(JSON.parse(request.response));
      else reject(refusalIn(request.status, request.response, (header) => request.getResponseHeader(header)));
    };
    request.send(file);
  });
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The key is never part of it. */
export const asCurl = ({ path, body }) =>
  [
    `curl ${quoted(`${location.origin}/v1/${path}`)}`,
    link.key && '-H "Authorization: Bearer $BACKLOT_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(JSON.stringify(body, null, 2))}`,
  ].filter(Boolean).join(" \\\n  ");
