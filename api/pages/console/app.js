// Chooses the view, and keeps it fresh. A view has load(route), and render(data, route, state). The state is
// the queue's summary, with Redis's time.

import * as actors from "./actors.js";
import * as audit from "./audit.js";
import { button, empty } from "./dom.js";
import { h, patch, startVideos } from "./elements.js";
import { count } from "./formats.js";
import * as groups from "./groups.js";
import * as hosts from "./hosts.js";
import * as job from "./job.js";
import * as jobs from "./jobs.js";
import * as keys from "./keys.js";
import { drawPreviews } from "./pictures.js";
import * as queue from "./queue.js";
import { get, hasKey, setKey } from "./server.js";
import * as webhooks from "./webhooks.js";

const VIEWS = { queue, jobs, groups, hosts, actors, webhooks, keys, audit };
const REFRESH_MS = 1500;

const byId = (id) => document.getElementById(id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const sentence = (text) => capital(text).replace(/\.?$/, ".");

function currentRoute() {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, id] = path.split("/");
  return { name: Object.hasOwn(VIEWS, name) ? name : "queue", id, query: Object.fromEntries(new URLSearchParams(query)) };
}

function signIn(error) {
  const onsubmit = (event) => {
    event.preventDefault();
    setKey(event.target.key.value.trim());
  };
  const input = { name: "key", type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" };
  return h("form.card.sign-in", { id: "sign-in", onsubmit },
    h("h1", "Sign in"),
    h(hasKey() ? "p.error" : "p", { role: "status" }, hasKey() && "That key was refused. ", error.message.replaceAll("`", "")),
    h("label", "Admin key", h("input", input)),
    h("button.primary", "Sign in"));
}

function alerts(state, error, stale) {
  const alert = (tone, title, text) => h(`div.alert.${tone}`, h("strong", title), " ", text);
  if (error) {
    const title = error.status === 503 ? "Redis is not answering." : error.status ? "The server refused." : "The server is not answering.";
    return alert("bad", title, `${sentence(error.message)} Trying again${stale ? "; what is shown below is old" : ""}.`);
  }
  return [
    state.paused && alert("warn", "The queue is paused.", "Jobs are accepted and running ones finish, but none starts."),
    !state.scheduler && alert("bad", "No scheduler is leading.", "No job starts until a backlot serve takes the lead."),
    !state.serving_groups && state.loading_groups > 0 && alert("live", "The model is loading.", "Jobs start when a group has it."),
    !state.serving_groups && !state.loading_groups && alert(state.waiting ? "bad" : "warn", "No group is serving.",
      state.groups ? h("a", { href: "#/groups" }, "See why.") : "Start one with backlot worker."),
  ];
}

function frame(route, state, link) {
  const notes = state ? { queue: count(state.waiting), groups: `${state.serving_groups}/${state.groups}` } : {};
  if (state || link === "Signed out") document.body.classList.toggle("read-only", state?.role === "read-only");
  document.title = `${capital(route.name)} · backlot`;
  patch(byId("nav"), Object.keys(VIEWS).map((name) =>
    h("a", { href: `#/${name}`, "aria-current": name === route.name && "page" }, capital(name), h("small", notes[name]))));
  patch(byId("link"), [h(link === "Live" ? "span.dot.good" : "span.dot.bad"), h("span", link), h("span.when-read-only", "Read-only"), hasKey() && button("Sign out", () => setKey(null))]);
}

let round = 0;
let timer;
let shown; // The path of the view that has data on the page.
let content; // Gives what the view shows.

function draw() {
  patch(byId("view"), content());
  startVideos();
  drawPreviews();
}

/** Nothing of one view is reused in another. The focus stays in the view, so that the keyboard goes on from there. */
function clearView() {
  if (byId("view").contains(document.activeElement)) byId("view").focus({ preventScroll: true });
  byId("view").replaceChildren();
}

async function update() {
  clearTimeout(timer);
  const mine = ++round;
  const began = performance.now();
  const route = { ...currentRoute(), wanted: () => mine === round };
  const view = route.name === "jobs" && route.id ? job : VIEWS[route.name];
  const path = `${route.name}/${route.id}`;
  const [state, data] = await Promise.allSettled([get("queue", { limit: 0 }), view.load(route)]);
  if (mine !== round) return;

  if ([401, 403].includes(state.reason?.status)) {
    frame(route, null, "Signed out");
    patch(byId("alerts"), []);
    content = () => signIn(state.reason);
    draw();
    byId("sign-in").key.focus();
    shown = null;
    return byId("view").classList.remove("stale");
  }
  // A slow answer, such as a search of every job, is asked for less often.
  const pause = data.reason ? REFRESH_MS : Math.max(REFRESH_MS, 8 * (performance.now() - began - 200));
  timer = setTimeout(() => document.hidden || update(), pause);

  const refused = data.reason?.status < 500;
  const stale = Boolean(data.reason) && !refused && shown === path;
  frame(route, state.value, state.reason ? "Retrying" : "Live");
  patch(byId("alerts"), alerts(state.value, state.reason, stale));
  byId("view").classList.toggle("stale", stale);
  if (stale) return;
  if (shown !== path) clearView();
  shown = data.reason ? null : path;
  const role = document.body.classList.contains("read-only") ? "read-only" : "admin";
  content = () => (data.reason
    ? h("div.card", empty(refused ? "Nothing to show" : "This view is not available", state.reason ? "It comes back by itself." : data.reason.message))
    : view.render(data.value, route, state.value ?? { now: Date.now(), profiles: [], role }));
  draw();
}

addEventListener("redraw", draw);
byId("skip").onclick = () => byId("view").focus();
for (const event of ["hashchange", "refresh"]) addEventListener(event, update);
document.addEventListener("visibilitychange", () => document.hidden || update());
frame(currentRoute(), null, "Connecting");
update();
