// The form's controls, made from what the model says of itself.

import { change, draft, keyframes, pauseStep, steps } from "./draft.js";
import { h } from "./elements.js";
import { duration } from "./formats.js";
import { offer, ratioOf, realSeconds, sizeText } from "./models.js";
import { acting, button, check, field, group, input, select, tool } from "./parts.js";

const typed = (name, rest) => input(draft[name], (value) => change({ [name]: value }), rest);
const chosen = (name, options, rest) => select(draft[name], options, (value) => change({ [name]: value }), rest);

export function shape(model) {
  const size = draft.size || model.size;
  const [frame] = keyframes(model).map((role) => draft[role]);
  const follows = Boolean(frame) && draft.followsFrame;
  const listed = model.sizes.find((each) => each.size === size);
  const choice = (label, ratio, checked, fields) =>
    h("label", { "data-key": label },
      h("input", { type: "radio", name: "shape", checked, onchange: acting(() => change(fields)) }),
      h("i", { style: `aspect-ratio: ${ratio}; ${ratio > 1 ? "width" : "height"}: 20px` }), label);
  const shapes = model.sizes.filter((each) => each.short_edge === (listed ?? model.sizes[0]).short_edge);
  const sizes = model.sizes.filter((each) => each.aspect_ratio === (listed ?? model.sizes[0]).aspect_ratio);
  const options = sizes.map((each) => [each.size, follows ? `${each.short_edge}p` : sizeText(each.size)]);
  return [
    group("Shape", null, h("div.shapes",
      frame && choice("Frame's", frame.width / frame.height, follows, { followsFrame: true }),
      shapes.map((each) => choice(each.aspect_ratio, ratioOf(each.size), each === listed && !follows, { size: each.size, followsFrame: false })))),
    h("div.pair", { "data-key": "size" },
      field("Size", select(size, listed ? options : [[size, sizeText(size)], ...options], (value) => change({ size: value }), { name: "size" })),
      frame && !follows && field("Fit", chosen("fit", [["cover", "Crop to fill"], ["contain", "Keep whole"], ["stretch", "Stretch"]])),
      model.fps.length > 1 && field("Frame rate", chosen("fps", model.fps.map((fps, index) => [index ? fps : "", `${fps} fps`])))),
  ];
}

export function length(model) {
  const fps = Number(draft.fps || model.fps[0]);
  const { minimum, maximum, default: usual } = model.num_frames;
  const seconds = Number(draft.seconds || usual / fps);
  const text = duration(realSeconds(model, seconds, fps));
  return field("Length", input(seconds, (value) => change({ seconds: value }), {
    type: "range", name: "seconds", min: Math.ceil(minimum / fps), max: Math.floor(maximum / fps), "aria-valuetext": text,
  }), text);
}

export function takes(model) {
  const counts = [1, 2, 3, 4, 6, 8, 12, 16].filter((count) => count <= model.takes);
  return [
    h("div.pair", { "data-key": "takes" },
      field("Takes", chosen("takes", counts.map((count) => [count, count]), { name: "n" })),
      h("div.with-tool",
        field("Seed", typed("seed", { name: "seed", inputmode: "numeric", placeholder: "Random" })),
        draft.seed && tool("close", "Make it random", () => change({ seed: "" })))),
    h("div.sentence", { "data-key": "pause" },
      check("Pause early, to choose from previews", draft.pauses, (pauses) => change({ pauses })),
      draft.pauses && h("label", "after step",
        typed("pauseAfter", { name: "pause_after_step", inputmode: "numeric", placeholder: pauseStep(model) }), `of ${steps(model)}`)),
  ];
}

export function loras(model) {
  if (!model.inputs.loras || !(offer.loras.length || draft.loras.length)) return null;
  const put = (index, ...added) => change({ loras: draft.loras.toSpliced(index, 1, ...added) });
  const unused = offer.loras.map(({ name }) => name).filter((name) => !draft.loras.some((lora) => lora.name === name));
  const add = () => put(draft.loras.length, { name: unused[0], scale: "1" });
  return group("LoRAs", unused.length > 0 && draft.loras.length < model.inputs.loras && button("Add a LoRA", add, { kind: "link" }),
    draft.loras.map((lora, index) => h("div.lora",
      select(lora.name, [lora.name, ...unused].map((name) => [name, name]), (name) => put(index, { ...lora, name }), { "aria-label": `LoRA ${index + 1}` }),
      input(lora.scale, (scale) => put(index, { ...lora, scale }), { name: "loras", inputmode: "decimal", "aria-label": `Scale of LoRA ${index + 1}` }),
      tool("close", `Remove LoRA ${index + 1}`, () => put(index)))));
}

function parameter(row) {
  const { name, type, minimum, maximum } = row;
  const title = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const value = draft.parameters[name] ?? "";
  const set = (next) => change({ parameters: { ...draft.parameters, [name]: next === row.default ? "" : next } });
  const named = { name, "aria-describedby": `about-${name}` };
  const hint = row.lossy ? "changes the result" : maximum != null && `${minimum} to ${maximum}`;
  const control = () => {
    if (type === "boolean") return h("div.name", check(title, value === "" ? row.default : value, set, named), h("small", hint));
    if (row.enum) return field(title, select(value || row.default, row.enum.map((each) => [each, each]), set, named), hint);
    return field(title, input(value, set, { ...named, placeholder: row.default ?? draft.extends?.texts[name], inputmode: type === "string" ? null : "decimal" }), hint);
  };
  return h("div.parameter", { "data-key": name }, control(), h("small", { id: `about-${name}` }, row.description));
}

export function more(model) {
  const { minimum, maximum, default: usual } = model.num_inference_steps;
  const changed = model.parameters.filter(({ name }) => (draft.parameters[name] ?? "") !== "").length + Boolean(draft.steps);
  return h("details",
    h("summary", "More settings", changed > 0 && h("small", `${changed} changed`)),
    minimum < maximum && field("Steps", typed("steps", { name: "num_inference_steps", inputmode: "numeric", placeholder: usual })),
    model.parameters.map(parameter));
}

export const project = () => field("Project", typed("project", { name: "metadata", dir: "auto", placeholder: draft.extends?.project ?? "To find it by in the library" }));
