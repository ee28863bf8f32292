// What every part of the studio shares: the address, redrawing, and what outlasts a reload.

/** Asks for the page to be drawn again from the present state. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** From an address like #/library?q=fox or #/video/ID. */
export function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, id] = path.split("/");
  return { name: name || "create", id, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function address(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${path}${text && "?"}${text}`;
}

export function go(path, query) {
  location.hash = address(path, query);
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const randomWord = () => crypto.getRandomValues(new Uint32Array(1))[0];

const PREFIX = "backlot-studio-";
const KEY = `${PREFIX}key`;

function empty(storage) {
  for (const name of Object.keys(storage)) if (name.startsWith(PREFIX)) storage.removeItem(name);
}

// A tab keeps the key that it began with, whoever signs in on another.
if (!sessionStorage.getItem(KEY) && localStorage.getItem(KEY)) sessionStorage.setItem(KEY, localStorage.getItem(KEY));
const isRemembered = () => Boolean(localStorage.getItem(KEY)) && localStorage.getItem(KEY) === sessionStorage.getItem(KEY);

/** All of it goes with the tab, unless the user asks to be remembered. Even then each tab has its own work. */
export const memory = {
  get: (name) => JSON.parse(sessionStorage.getItem(PREFIX + name) ?? (isRemembered() ? localStorage.getItem(PREFIX + name) : null)),

  set(name, value, { lasting = true } = {}) {
    const text = JSON.stringify(value ?? null);
    sessionStorage.setItem(PREFIX + name, text);
    if (lasting && isRemembered()) localStorage.setItem(PREFIX + name, text);
  },

  /** No key is shown another's work. */
  setKey(key, lasting) {
    const text = JSON.stringify(key);
    for (const storage of [sessionStorage, localStorage]) {
      if (storage.getItem(KEY) !== text) empty(storage);
    }
    sessionStorage.setItem(KEY, text);
    if (lasting) localStorage.setItem(KEY, text);
    else empty(localStorage);
  },

  clear() {
    empty(sessionStorage);
    empty(localStorage);
  },
};
