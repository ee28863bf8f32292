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
const namesIn = (storage) => Object.keys(storage).filter((name) => name.startsWith(PREFIX));

/** All of it goes with the tab, unless the user asks to be remembered. Even then each tab has its own work. */
export const memory = {
  get: (name) => JSON.parse(sessionStorage.getItem(PREFIX + name) ?? localStorage.getItem(PREFIX + name)),

  set(name, value, { lasting = true } = {}) {
    const text = JSON.stringify(value ?? null);
    sessionStorage.setItem(PREFIX + name, text);
    if (lasting && localStorage.getItem(`${PREFIX}key`)) localStorage.setItem(PREFIX + name, text);
  },

  setKey(key, lasting) {
    sessionStorage.setItem(`${PREFIX}key`, JSON.stringify(key));
    if (lasting) localStorage.setItem(`${PREFIX}key`, JSON.stringify(key));
    else for (const name of namesIn(localStorage)) localStorage.removeItem(name);
  },

  clear() {
    for (const storage of [sessionStorage, localStorage]) {
      for (const name of namesIn(storage)) storage.removeItem(name);
    }
  },
};
