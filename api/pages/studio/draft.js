// The request that the Create tab is writing. An empty field is left to the model.

import { modelNamed, offer } from "./models.js";
import { memory } from "./page.js";
import { promptOf, secondsOf } from "./videos.js";

const blank = () => ({
  model: "",
  prompt: "",
  enhance: false,
  size: "",
  followsFrame: false, // It has the first image's shape, at the short edge of `size`.
  fit: "cover",
  seconds: "",
  fps: "",
  seed: "",
  takes: "1",
  pauses: false,
  pauseAfter: "",
  steps: "",
  parameters: {},
  first_frame: null, // These three hold assets.
  last_frame: null,
  references: [],
  loras: [],
  project: "",
  extends: null, // The id, the family and the inherited texts of the video that it goes on from.
});

export const draft = { ...blank(), ...memory.get("draft") };

export function change(fields) {
  Object.assign(draft, fields);
  memory.set("draft", draft);
}

export const clear = () => change({ ...blank(), model: draft.model, project: draft.project });

export const choices = () =>
  offer.models.filter((model) => !draft.extends || (model.family === draft.extends.family && model.inputs.first_frame));
export const chosenModel = () => choices().find((model) => model.id === draft.model) ?? choices()[0] ?? offer.models[0];

/** Steps and parameters mean something else to another model. Sizes and lengths stay as near as they can. */
export function chooseModel(name) {
  const [before, model] = [chosenModel(), modelNamed(name)];
  change({ model: name, steps: "", parameters: {}, pauseAfter: "" });
  if (model.family === before.family) return;
  const ratio = before.sizes.find(({ size }) => size === draft.size)?.aspect_ratio;
  change({ fps: "", seconds: "", size: model.sizes.find(({ aspect_ratio }) => aspect_ratio === ratio)?.size ?? "" });
}

export const KEYFRAMES = ["first_frame", "last_frame"];

/** Those that the form shows. */
export const keyframes = (model) => KEYFRAMES.filter((role) => model.inputs[role] && draft[role] && !draft.extends);
export const steps = (model) => {
  const { minimum, maximum, default: usual } = model.num_inference_steps;
  return Number((minimum < maximum && draft.steps) || usual);
};
export const pauseStep = (model) => draft.pauseAfter || String(Math.max(1, Math.round(steps(model) / 8)));

/** Text that is no number is sent as it is, for the server to refuse with the reason. So is a seed, which may be long. */
function number(text) {
  if (text === "") return undefined;
  return Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER && text.trim() ? Number(text) : text;
}

function framing(model) {
  if (draft.extends) return { video: draft.extends.id };
  const size = draft.size || model.size;
  const frames = Object.fromEntries(keyframes(model).map((role) => [role, draft[role].id]));
  if (!keyframes(model).length) return { size };
  if (!draft.followsFrame) return { size, ...frames, fit: draft.fit };
  return { short_edge: model.sizes.find((each) => each.size === size)?.short_edge ?? Math.min(...size.split("x")), ...frames };
}

const unlessEmpty = (list) => (list.length ? list : undefined);

export function request() {
  const model = chosenModel();
  const references = model.inputs.references ? draft.references : [];
  const loras = model.inputs.loras ? draft.loras.map(({ name, scale }) => ({ name, scale: number(scale) })) : [];
  const { minimum, maximum, default: usualSteps } = model.num_inference_steps;
  // An extension inherits whatever it leaves out, so it states the defaults that the form shows.
  const usual = (value) => (draft.extends ? (value ?? undefined) : undefined);
  const parameters = model.parameters.map(({ name, type, default: value }) => {
    const given = draft.parameters[name] ?? "";
    return [name, given === "" ? usual(value) : ["number", "integer"].includes(type) ? number(given) : given];
  });
  const body = {
    model: model.id,
    prompt: draft.prompt,
    enhance_prompt: (model.enhance_prompt && draft.enhance) || undefined,
    ...framing(model),
    references: unlessEmpty(references.map(({ id, start }) => (start ? { file_id: id, start_time_seconds: number(start) } : id))),
    loras: unlessEmpty(loras) ?? usual([]),
    seconds: number(draft.seconds),
    fps: draft.extends ? undefined : number(draft.fps),
    seed: number(draft.seed.trim()),
    n: draft.takes === "1" ? undefined : number(draft.takes),
    pause_after_step: draft.pauses ? number(pauseStep(model)) : undefined,
    num_inference_steps: minimum < maximum ? (number(draft.steps) ?? usual(usualSteps)) : undefined,
    ...Object.fromEntries(parameters),
    metadata: draft.project.trim() ? { project: draft.project.trim() } : undefined,
  };
  return { path: draft.extends ? "videos/extensions" : "videos", body };
}

/** An empty text cannot be stated, so an extension shows the one that it would inherit. */
const originOf = (video, model) => ({
  id: video.id,
  family: video.family,
  project: video.metadata.project,
  texts: Object.fromEntries((model?.parameters ?? []).map(({ name }) => [name, video[name]])),
});

/** The fields that would make the video again, but for its inputs. */
export function settingsOf(video) {
  const served = offer.models.filter((each) => each.family === video.family && !each.inputs.references === !video.references);
  const model = served.find((each) => each === modelNamed(video.model)) ?? served[0];
  if (!model) throw new Error(`This server no longer has a model like ${video.model}.`);
  const own = (value, usual) => (value == null || value === usual ? "" : value);
  const parameters = model.parameters.map(({ name, type, default: usual }) => {
    const value = own(video[name], usual);
    return [name, type === "boolean" ? value : String(value)];
  });
  const longest = model.num_frames.maximum / video.fps;
  const earlier = video.extended_from_video_id;
  return {
    ...blank(),
    model: model.id,
    prompt: video.prompt,
    size: video.size,
    seconds: earlier || secondsOf(video) > longest ? "" : String(Math.floor(1000 * secondsOf(video)) / 1000),
    fps: String(own(video.fps, model.fps[0])),
    seed: String(video.seed),
    steps: String(own(video.num_inference_steps, model.num_inference_steps.default)),
    parameters: Object.fromEntries(parameters),
    loras: (video.loras ?? []).map(({ name, scale }) => ({ name, scale: String(scale) })),
    project: video.metadata.project ?? "",
    extends: earlier ? { ...originOf(video, model), id: earlier } : null,
  };
}

export const extensionOf = (video) => ({
  ...settingsOf({ ...video, references: undefined }),
  ...(video.references && { steps: "", parameters: {} }), // Another model goes on from it.
  prompt: promptOf(video.shots?.at(-1) ?? video),
  enhance: Boolean((video.shots?.at(-1) ?? video).original_prompt),
  seconds: "",
  seed: "",
  extends: originOf(video, modelNamed(video.model)),
});
