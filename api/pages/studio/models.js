// What the server offers. No model is known here by name: each describes itself in /v1/models.

import { redraw } from "./page.js";
import { get } from "./server.js";

export const offer = { models: [], names: new Map(), loras: [] };

export async function loadModels() {
  const { data } = await get("models");
  offer.models = data.filter((model) => model.id === model.profile);
  offer.names = new Map(data.map((model) => [model.id, model.profile]));
  redraw();
}

export async function loadLoras() {
  offer.loras = (await get("loras")).data.filter((lora) => !lora.error);
  redraw();
}

export const modelNamed = (name) => offer.models.find((model) => model.id === offer.names.get(name));

export const describe = (model) =>
  [model.demo ? "demo model" : model.title, model.inputs.references > 0 && "with references", model.distilled && "distilled"].filter(Boolean).join(", ");

export function caveat(model) {
  if (model.demo) return "This server runs the demo model, a toy. Ask for a red, green, blue, yellow or white ball.";
  return model.synthetic ? "This server's weights are random, so the picture will not follow the prompt." : null;
}

export const ideas = (model) =>
  model.demo
    ? ["A red ball bounces", "A yellow ball bounces", "A blue ball bounces"]
    : ["A red ball bounces down a stone stair", "Rain on a tin roof at dusk", "A fox crosses a frozen lake"];

/** The length that the model makes of so many seconds. */
export function realSeconds(model, seconds, fps) {
  const { stride, offset } = model.num_frames;
  return (Math.ceil((Math.round(seconds * fps) - offset) / stride) * stride + offset) / fps;
}

export const sidesOf = (size) => size.split("x").map(Number);
export const ratioOf = (size) => sidesOf(size).reduce((width, height) => width / height);
export const sizeText = (size) => sidesOf(size).join(" × ");
