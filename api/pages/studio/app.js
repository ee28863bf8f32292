// The frame of the studio: signing in, the tabs, and drawing.

import { createTab, finishInterruptedOrder } from "./create.js";
import { h, patch, startVideos } from "./elements.js";
import { libraryAddress, libraryTab, returnToLibrary } from "./library.js";
import { awaitWorkers, isLive, liveTab } from "./live.js";
import { loadLoras, loadModels, offer } from "./models.js";
import { memory, pause, redraw, route } from "./page.js";
import { acting, button, check, drawDialog, field, input, welcome } from "./parts.js";
import { link } from "./server.js";
import { videoPage } from "./video.js";
import { beginDrawing, keepFresh } from "./videos.js";

const PAGES = { create: createTab, library: libraryTab, video: videoPage, sequence: videoPage };
const TABS = { video: "library", sequence: "library" };

const entered = { key: "", lasting: false };
let fault = null;

async function signIn(event) {
  event.preventDefault();
  const key = entered.key.trim();
  if (!/^[ -~]+$/.test(key)) throw new Error("A key has only plain letters, digits and signs. Copy it again.");
  link.key = key;
  try {
    await loadModels();
  } catch (error) {
    link.refusal = error.message;
    return;
  }
  memory.setKey(key, entered.lasting);
  location.reload(); // Nothing that another key was shown may stay.
}

function signOut() {
  memory.clear();
  history.replaceState(null, "", location.pathname);
  location.reload();
}

const signInPage = () =>
  h("form.sign-in", { onsubmit: acting(signIn) },
    h("h2", "Sign in to the studio"),
    h("p", "Use your team's API key. You will see that team's videos, and nobody else's."),
    field("API key", input(entered.key, (key) => { entered.key = key; }, { type: "password", required: true, autofocus: true })),
    check("Remember me on this device", entered.lasting, (lasting) => { entered.lasting = lasting; }),
    h("p.refusal", { role: "alert" }, link.key && link.refusal),
    h("button.primary", "Sign in"));

function bar(name) {
  const tab = (id, title, href = `#/${id}`) =>
    h("a", { href, "aria-current": id === (TABS[name] ?? name) ? "page" : null }, title, id === "live" && isLive() && h("i.light"));
  return [
    h("h1", h("img", { src: "/studio/assets/icon.svg", alt: "" }), h("span", "backlot ", h("small", "studio"))),
    !link.refusal && h("nav", { "aria-label": "Tabs" }, tab("create", "Create"), tab("library", "Library", libraryAddress()), tab("live", "Live")),
    h("div.actions.end", h("span.away", { role: "status" }, link.away && "Reconnecting…"), link.key && !link.refusal && button("Sign out", signOut, { kind: "link" })),
  ];
}

function pages(here) {
  if (link.refusal) return h("div", { id: "door" }, signInPage());
  if (!offer.models.length) return fault && h("div", { id: "door" }, welcome("The studio cannot start yet", fault, link.key && button("Sign out", signOut)));
  const name = here.name in PAGES ? here.name : "create";
  return [
    here.name !== "live" && h("div", { id: name === "sequence" ? "video" : name }, PAGES[name](here)),
    h("div", { id: "live", hidden: here.name !== "live" }, liveTab()),
  ];
}

let asked = false;
let drawnPage = null;

function draw() {
  asked = false;
  const here = route();
  beginDrawing();
  patch(document.querySelector("main"), pages(here));
  patch(document.getElementById("bar"), bar(here.name));
  drawDialog();
  startVideos();
  const page = `${here.name} ${here.id}`;
  if (page === drawnPage || !offer.models.length || link.refusal) return;
  drawnPage = page;
  if (here.name === "library") returnToLibrary();
  else scrollTo(0, 0);
}

addEventListener("redraw", () => {
  if (!asked) requestAnimationFrame(draw);
  asked = true;
});
addEventListener("hashchange", draw);
addEventListener("resize", redraw);
history.scrollRestoration = "manual";

// A file that misses its place must not replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

/** A model's defaults are known better once a worker has loaded it. */
async function followModels() {
  while (!link.refusal) {
    const first = !offer.models.length;
    try {
      if (first || !document.hidden) await loadModels().then(loadLoras);
      if (first) finishInterruptedOrder();
    } catch (error) {
      fault = error.message;
      redraw();
    }
    await pause(offer.models.length ? 30_000 : 2000);
  }
}

redraw();
keepFresh();
followModels();
awaitWorkers().then(() => link.refusal || loadModels()).catch(() => {});
