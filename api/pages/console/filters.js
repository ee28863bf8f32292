// A form whose fields are the route's query.

import { changed } from "./dom.js";
import { h } from "./elements.js";

const TYPING_MS = 250;

let typing;

export function filters(route, ...fields) {
  const apply = () => location.replace(changed(route, { ...Object.fromEntries(new FormData(form())), after: "" }));
  const form = () => document.getElementById("filters");
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => form() && apply(), TYPING_MS);
  };
  return h("form.filters", { id: "filters", role: "search", oninput, onsubmit: (event) => event.preventDefault() }, fields);
}

export const textFilter = (route, name, placeholder) =>
  h("input", { name, placeholder, type: "search", "aria-label": placeholder, value: route.query[name] ?? "" });

export const choiceFilter = (route, name, values) => h("select", { name, "aria-label": name },
  h("option", { value: "" }, `Any ${name}`), values.map((value) => h("option", { selected: route.query[name] === value }, value)));
